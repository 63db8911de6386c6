// exclusive_sum returns the sum of x over the lanes before this one, plus carry, to which it adds all of them.
template <class T> DEVICE T exclusive_sum(T x, T& carry) {
  const int lane = threadIdx.x % kWarpThreads;
  T sum = x;
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const T before = __shfl_up_sync(kWholeWarp, sum, distance);
    if (lane >= distance) sum += before;
  }
  const T result = carry + sum - x;
  carry += __shfl_sync(kWholeWarp, sum, kWarpThreads - 1);
  return result;
}

constexpr int kBlockWarps = kBlockThreads / kWarpThreads;

// block_exclusive_sum returns the sum of x over the threads before this one. The whole block must call it.
template <class T> DEVICE T block_exclusive_sum(T x) {
  __shared__ T totals[kBlockWarps];
  T total = 0, before = exclusive_sum(x, total);
  __syncthreads();
  if (threadIdx.x % kWarpThreads == 0) totals[threadIdx.x / kWarpThreads] = total;
  __syncthreads();
#pragma unroll
  for (int warp = 0; warp < kBlockWarps; warp++) before += warp < threadIdx.x / kWarpThreads ? totals[warp] : 0;
  return before;
}

DEVICE u32 lanes_before() { return (1u << threadIdx.x % kWarpThreads) - 1; }

template <class Body> DEVICE void for_each_warp(i64 count, Body body) {
  for (i64 i = first_thread() / kWarpThreads; i < count; i += thread_count() / kWarpThreads) body(i, int(threadIdx.x % kWarpThreads));
}
