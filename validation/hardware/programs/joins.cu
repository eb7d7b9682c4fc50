// Four warps read the sectors of one line, a byte a lane. How often do their reads leave the SM as one?
#include "case.h"

template <int LOADS> __global__ void bytes(const uint8_t* in, int* out, int n, int pause) {
  int sum = 0, threads = gridDim.x * blockDim.x;
#pragma unroll 1
  for (int at = thread_id(); at + (LOADS - 1) * threads < n; at += LOADS * threads) {
#pragma unroll
    for (int load = 0; load < LOADS; load++) sum += in[at + load * threads];
#pragma unroll 1
    for (int step = 0; step < pause; step++) sum = sum * 3 + 1;
  }
  out[thread_id()] = sum;
}

int main() {
  const int n = 1056 * 256 * 16;
  Buffer<uint8_t> in(n);
  for (int blocks : {132, 264, 528, 1056})
    for (int pause : {0, 16, 64}) {
      Buffer<int> out(blocks * 256, zero);
      bytes<1><<<blocks, 256>>>(in, out, n, pause);
      exact(named("one_load_blocks_", blocks) + named("_pause_", pause), out);
      bytes<4><<<blocks, 256>>>(in, out, n, pause);
      exact(named("four_loads_blocks_", blocks) + named("_pause_", pause), out);
    }
}
