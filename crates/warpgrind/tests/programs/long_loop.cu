// One wave of blocks in a long loop, which also works out the stride of the store after it.
const int WORDS = 1 << 22, THREADS = 32 * 256;

__global__ void rounds(const int* in, int* out, int count) {
  int own = blockIdx.x * blockDim.x + threadIdx.x, at = own, stride = 1, sum = 0;
#pragma unroll 1
  for (int round = 0; round < count; round++) {
    sum += in[at];
    at = (at + THREADS) % WORDS, stride = stride * 3 % 7;
    __syncthreads();
  }
  out[own * stride] = sum;
}

int main() {
  int *in, *out;
  cudaMalloc(&in, WORDS * sizeof(int));
  cudaMalloc(&out, 7 * THREADS * sizeof(int));
  rounds<<<THREADS / 256, 256>>>(in, out, 3001);
}
