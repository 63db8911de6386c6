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
