// Prints the SMs of 432 blocks from the middle of a grid whose blocks end faster than the chip can start them.
#include <cstdio>
#include <initializer_list>

__global__ void note_sm(unsigned* sms, const float* in, float* out) {
  int own = blockIdx.x * blockDim.x + threadIdx.x;
  out[own] = in[own] + 1;
  if (threadIdx.x == 0) asm volatile("mov.u32 %0, %%smid;" : "=r"(sms[blockIdx.x]));
}

int main() {
  const int BLOCKS = 40000, SHOWN = 432;
  unsigned *sms, seen[SHOWN];
  float* data;
  cudaMalloc(&sms, BLOCKS * sizeof(unsigned));
  cudaMalloc(&data, 2 * BLOCKS * 256 * sizeof(float));
  printf("threads,sms in the order of the blocks\n");
  for (int threads : {32, 64, 256}) {
    note_sm<<<BLOCKS, threads>>>(sms, data, data + BLOCKS * 256);
    cudaMemcpy(seen, sms + BLOCKS / 2, sizeof seen, cudaMemcpyDeviceToHost);
    printf("%d,", threads);
    for (int block = 0; block < SHOWN; block++) printf("%u%c", seen[block], block + 1 < SHOWN ? ' ' : '\n');
  }
}
