// sort_short_lines is a bitonic sort of keys with their places, which break ties. A line is padded to 2^bits,
// and a block takes as many as fill its tile.
template <class Bits> DEVICE void sort_short_lines(const Selection<Bits>& s, int bits) {
  __shared__ Bits keys[kBitonicTile];
  __shared__ u32 places[kBitonicTile];
  const int padded = 1 << bits, tile_lines = kBitonicTile >> bits;
  for (i64 first = i64(blockIdx.x) * tile_lines; first < s.lines; first += i64(gridDim.x) * tile_lines) {
    const int lines = int(least(i64(tile_lines), s.lines - first)), count = lines << bits;
    for (int i = threadIdx.x; i < count; i += kBlockThreads) {
      const Line line = s.line(first + (i >> bits));
      const int j = i & (padded - 1);
      keys[i] = j < line.length ? s.key(s.value(line.start + j)) : ~Bits(0);
      places[i] = j;
    }
    for (int run = 2; run <= padded; run *= 2) {
      for (int distance = run / 2; distance > 0; distance /= 2) {
        // Up to a distance of 32, a warp keeps to the same 64 neighbours.
        if (run == 2 || (distance >= kWarpThreads && run > 2 * kWarpThreads)) __syncthreads();
        else __syncwarp();
        for (int pair = threadIdx.x; pair < count / 2; pair += kBlockThreads) {
          const int a = 2 * pair - (pair & (distance - 1)), b = a ^ (distance == run / 2 ? run - 1 : distance);
          const Bits key_a = keys[a], key_b = keys[b];
          const u32 place_a = places[a], place_b = places[b];
          if (key_b < key_a || (key_b == key_a && place_b < place_a)) {
            keys[a] = key_b, keys[b] = key_a;
            places[a] = place_b, places[b] = place_a;
          }
        }
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += kBlockThreads) {
      const i64 line = first + (i >> bits), j = i & (padded - 1);
      if (j < s.k) s.write(line * s.out_lead + j, s.line(line), places[i]);
    }
    for (int line = 0; line < lines && s.k > padded; line++) s.pad(first + line, padded);
    __syncthreads();
  }
}
