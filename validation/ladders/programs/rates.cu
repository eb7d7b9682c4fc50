// Each launch isolates one rate or latency of the chip. A label is `mechanism/variant`.
#include <tuple>

#include "../../hardware/programs/case.h"

const int SMS = 132;

// Starting and ending blocks
__global__ void nothing() {}
template <bool STORES> __global__ void chain(float* out, int rounds) {
  float x = threadIdx.x;
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int i = 0; i < 64; i++) x = x * x + 0.25f;
  if (STORES || x == rounds) out[thread_id()] = x;
}
void blocks() {
  Buffer<float> out(16 * SMS * 1024, zero), none(1);
  nothing<<<1, 32>>>(); exact("launch/one_warp", none);
  nothing<<<2 * SMS, 1024>>>(); exact("launch/one_wave", none);
  for (int threads : {32, 256, 512, 1024}) { nothing<<<64 * SMS, threads>>>(); exact(named("start/", threads), none); }
  // So much shared memory leaves room for one block on an SM.
  const int most = 200 << 10;
  cudaFuncSetAttribute(chain<false>, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
  cudaFuncSetAttribute(chain<true>, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
  for (int threads : {32, 256, 1024}) {
    chain<false><<<16 * SMS, threads, most>>>(out, 1); exact(named("restart/", threads), none);
    chain<true><<<16 * SMS, threads, most>>>(out, 1); exact(named("restart/stores_", threads), none);
  }
  chain<false><<<SMS, 32>>>(out, 64); exact("warp/chain", none);
}

// One warp on its own, and barriers
template <int LENGTH, int CHAINS, bool BARRIER> __global__ void loop(float* out, int rounds) {
  float x[CHAINS];
  for (int c = 0; c < CHAINS; c++) x[c] = threadIdx.x + c;
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < LENGTH; i++) x[i % CHAINS] = x[i % CHAINS] * x[i % CHAINS] + 0.25f;
    if (BARRIER) __syncthreads();
  }
  for (int c = 1; c < CHAINS; c++) x[0] += x[c];
  if (x[0] == rounds) *out = 1;
}
template <int WAYS> __global__ void diverge(float* out, int rounds) {
  float x = threadIdx.x;
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int way = 0; way < WAYS; way++)
      if ((threadIdx.x + round) % WAYS == way)
#pragma unroll
        for (int i = 0; i < 16; i++) x = x * x + way;
  if (x == -1) *out = 1;
}
void warps() {
  Buffer<float> none(1);
  loop<1, 1, false><<<SMS, 32>>>(none, 1024); exact("warp/branches", none);
  loop<128, 8, false><<<SMS, 32>>>(none, 128); exact("warp/8_chains", none);
  loop<128, 2, false><<<SMS, 32>>>(none, 128); exact("warp/2_chains", none);
  loop<128, 1, false><<<SMS, 256>>>(none, 64); exact("warp/two_a_scheduler", none);
  loop<128, 1, false><<<SMS, 512>>>(none, 32); exact("warp/four_a_scheduler", none);
  loop<128, 1, false><<<SMS, 1024>>>(none, 16); exact("warp/eight_a_scheduler", none);
  loop<1024, 8, false><<<SMS, 128>>>(none, 1); exact("code/1024_once", none);
  loop<4096, 8, false><<<SMS, 128>>>(none, 1); exact("code/4096_once", none);
  diverge<2><<<SMS, 32>>>(none, 128); exact("warp/2_ways", none);
  diverge<8><<<SMS, 32>>>(none, 32); exact("warp/8_ways", none);
  for (int threads : {32, 128, 256, 1024}) { loop<1, 1, true><<<SMS, threads>>>(none, 256); exact(named("barrier/", threads), none); }
  loop<1, 1, true><<<8 * SMS, 256>>>(none, 64); exact("barrier/8_blocks", none);
}

// The rate of L1 and shared memory. Lanes are APART elements from each other.
template <class T, int APART, bool SHARED> __global__ void reread(const T* in, float* out, int rounds, int zero) {
  __shared__ T staged[1024];
  const T* from = (SHARED ? staged : in) + threadIdx.x % 32 * APART;
  if (SHARED) { staged[threadIdx.x] = T{}; __syncthreads(); }
  float sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; round++, from += zero)
#pragma unroll
    for (int i = 0; i < 8; i++) {
      T value = from[32 * i];
      for (int word = 0; word < sizeof(T) / 4; word++) sum += ((float*)&value)[word];
    }
  if (sum == -1) *out = 1;
}
__global__ void widen(float* out, int rounds, int factor) {
  long long x[4] = {threadIdx.x, 1, 2, 3};
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int i = 0; i < 32; i++) x[i % 4] += (long long)int(x[(i + 1) % 4]) * factor;
  if (x[0] + x[1] + x[2] + x[3] == -1) *out = 1;
}
__constant__ float table[1024];
template <int DISTINCT> __global__ void constants(float* out, int rounds) {
  float sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int i = 0; i < 8; i++) sum += table[round % 2 + threadIdx.x / (1024 / DISTINCT) + threadIdx.x % DISTINCT + 4 * i];
  if (sum == -1) *out = 1;
}
template <int WORDS, class T> __global__ void shared_atomics(T* out, int rounds) {
  __shared__ T words[32];
  words[threadIdx.x % 32] = 0;
  __syncthreads();
#pragma unroll 1
  for (int round = 0; round < rounds; round++) atomicAdd(words + (threadIdx.x + round) % WORDS, T(threadIdx.x % 4));
  __syncthreads();
  if (words[0] == -1) *out = 1;
}
void l1_rates() {
  Buffer<float> in(16384), none(1);
  Buffer<int> no_sum(1);
  auto *pairs = (float2*)in.data; auto* quads = (float4*)in.data;
  reread<float, 1, false><<<SMS, 1024>>>(in, none, 32, 0); exact("l1/words", none);
  reread<float, 0, false><<<SMS, 1024>>>(in, none, 32, 0); exact("l1/one_word", none);
  reread<float2, 1, false><<<SMS, 1024>>>(pairs, none, 32, 0); exact("l1/pairs", none);
  reread<float4, 1, false><<<SMS, 1024>>>(quads, none, 16, 0); exact("l1/quads", none);
  reread<float4, 0, false><<<SMS, 1024>>>(quads, none, 32, 0); exact("l1/one_quad", none);
  reread<float, 9, false><<<SMS, 1024>>>(in, none, 8, 0); exact("l1/9_words_apart", none);
  reread<float, 33, false><<<SMS, 1024>>>(in, none, 4, 0); exact("l1/33_words_apart", none);
  reread<float, 32, false><<<SMS, 1024>>>(in, none, 2, 0); exact("l1/32_words_apart", none);
  reread<float, 1, true><<<SMS, 1024>>>(in, none, 32, 0); exact("shared/words", none);
  reread<float2, 0, true><<<SMS, 1024>>>(pairs, none, 32, 0); exact("shared/one_pair", none);
  reread<float4, 0, true><<<SMS, 1024>>>(quads, none, 32, 0); exact("shared/one_quad", none);
  reread<float4, 1, true><<<SMS, 1024>>>(quads, none, 16, 0); exact("shared/quads", none);
  reread<float, 8, true><<<SMS, 32>>>(in, none, 64, 0); exact("shared/conflicts_in_one_warp", none);
  shared_atomics<32, int><<<SMS, 1024>>>(no_sum, 64); exact("shared_atomics/32_words", none);
  shared_atomics<2, int><<<SMS, 1024>>>(no_sum, 16); exact("shared_atomics/2_words", none);
  shared_atomics<32, float><<<SMS, 1024>>>(none, 16); exact("shared_atomics/32_floats", none);
  shared_atomics<2, float><<<SMS, 256>>>(none, 4); exact("shared_atomics/2_floats", none);
  widen<<<SMS, 1024>>>(none, 8, 3); exact("pipes/wide_products", none);
  constants<1><<<SMS, 1024>>>(none, 16); exact("pipes/one_constant", none);
  constants<8><<<SMS, 1024>>>(none, 2); exact("pipes/8_constants", none);
}

// Atomics in L2. A warp's LANES go to words that are APART, and the warps take turns over `places`, which are 128 words apart.
template <class T, int LANES, int APART, bool USED> __global__ void atomics(T* words, int places, T* out) {
  if (threadIdx.x % 32 >= LANES) return;
  T before = atomicAdd(words + thread_id() / 32 % places * 128 + threadIdx.x % 32 * APART, T(threadIdx.x % 4 + 1));
  if (USED && before == -1) *out = 1;
}
void l2_atomics() {
  Buffer<int> words(1 << 20, zero), none(1);
  Buffer<float> floats(1 << 20, zero);
  const int grid = 16 * SMS;
  atomics<int, 1, 1, false><<<grid, 256>>>(words, 1, none); exact("atomics/one_word", none);
  atomics<int, 1, 1, true><<<grid, 256>>>(words, 1, none); exact("atomics/one_word_used", none);
  atomics<float, 1, 1, false><<<grid, 256>>>(floats, 1, floats); exact("atomics/one_float", none);
  atomics<float, 32, 0, false><<<SMS, 256>>>(floats, 1, floats); exact("atomics/one_float_32_lanes", none);
  atomics<int, 8, 1, false><<<grid, 256>>>(words, 1, none); exact("atomics/one_sector", none);
  atomics<int, 32, 1, false><<<grid, 256>>>(words, 1, none); exact("atomics/one_line", none);
  atomics<float, 32, 1, false><<<grid, 256>>>(floats, 1, floats); exact("atomics/one_line_of_floats", none);
  atomics<int, 32, 1, false><<<grid, 256>>>(words, 8, none); exact("atomics/8_lines", none);
  atomics<int, 32, 1, false><<<4 * grid, 256>>>(words, 4096, none); exact("atomics/4096_lines", none);
  atomics<int, 32, 1, true><<<4 * grid, 256>>>(words, 4096, none); exact("atomics/4096_lines_used", none);
  atomics<int, 32, 8, false><<<grid, 256>>>(words, 1, none); exact("atomics/32_sectors", none);
  atomics<int, 32, 8, false><<<grid, 256>>>(words, 4096, none); exact("atomics/many_sectors", none);
}

// Bytes in flight. The grid goes `rounds` times through `elements`, with LOADS loads at a time.
template <class T, int LOADS> __global__ void stream(const T* in, float* out, int elements, int rounds) {
  const int threads = gridDim.x * blockDim.x;
  float sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll 1
    for (int i = thread_id(); i + (LOADS - 1) * threads < elements; i += LOADS * threads)
#pragma unroll
      for (int load = 0; load < LOADS; load++) {
        T value = __ldcg(in + i + load * threads);
        for (int word = 0; word < sizeof(T) / 4; word++) sum += ((float*)&value)[word];
      }
  if (sum == -1) *out = 1;
}
template <class T> __global__ void fill(T* out, int apart, int elements) { out[thread_id() * (long long)apart % elements + thread_id() * (long long)apart / elements] = T{}; }
template <class T> __global__ void copy(const T* in, T* out) { out[thread_id()] = in[thread_id()]; }
__global__ void gather(const float* in, float* out, int mask) { if (in[scramble(thread_id()) & mask] == -1) *out = 1; }
__global__ void scatter(float* out, int mask) { out[scramble(thread_id()) & mask] = 0; }
void memory_rates() {
  const int n = 16 << 20;
  Buffer<float> in(n, zero), out(n, zero), none(1);
  auto *in4 = (float4*)in.data, *out4 = (float4*)out.data;
  for (int threads : {32, 128, 512, 1024}) { stream<float, 1><<<2 * SMS, threads>>>(in, none, threads * 8192, 1); exact(named("dram/words_", threads), none); }
  stream<float, 4><<<2 * SMS, 256>>>(in, none, n / 2, 1); exact("dram/4_words_256", none);
  stream<float, 8><<<2 * SMS, 32>>>(in, none, n / 8, 1); exact("dram/8_words_32", none);
  for (int threads : {128, 256, 1024}) { stream<float4, 1><<<2 * SMS, threads>>>(in4, none, n / 4, 1); exact(named("dram/quads_", threads), none); }
  stream<float4, 4><<<16, 1024>>>(in4, none, n / 16, 1); exact("dram/16_sms", none);
  for (int threads : {32, 256, 1024}) { stream<float, 1><<<2 * SMS, threads>>>(in, none, threads * 1056, 16); exact(named("l2/words_", threads), none); }
  stream<float4, 2><<<2 * SMS, 1024>>>(in4, none, 2 * 2 * SMS * 1024, 12); exact("l2/quads", none);
  stream<float4, 4><<<1, 1024>>>(in4, none, 16384, 8); exact("l2/one_sm", none);
  fill<<<n / 4 / 256, 256>>>(out.data, 1, n / 4); exact("stores/words", none);
  fill<<<n / 4 / 256, 256>>>(out4, 1, n / 4); exact("stores/quads", none);
  for (int apart : {2, 8, 32, 1024}) { fill<<<4096, 256>>>(out.data, apart, 1 << 20); exact(named("stores/apart_", apart), none); }
  copy<<<n / 2 / 256, 256>>>(in.data, out.data); exact("copy/words", none);
  copy<<<n / 4 / 256, 256>>>(in4, out4); exact("copy/quads", none);
  copy<<<n / 64 / 256, 256>>>(in4, out4); exact("copy/4_megabytes", none);
  copy<<<SMS, 256>>>(in.data, out.data); exact("copy/one_wave", none);
  gather<<<8192, 256>>>(in, none, (1 << 19) - 1); exact("gather/2_megabytes", none);
  gather<<<4096, 256>>>(in, none, n - 1); exact("gather/64_megabytes", none);
  scatter<<<4096, 256>>>(out, (1 << 19) - 1); exact("scatter/2_megabytes", none);
  scatter<<<4096, 256>>>(out, n - 1); exact("scatter/64_megabytes", none);
}

// One lane of each warp adds to a word. So many warps in a `run` have the same, and the next run's is `step` further.
template <class T> __global__ void hot_words(T* words, int run, int step, int count) {
  if (threadIdx.x % 32 == 0) atomicAdd(words + thread_id() / 32 / run * step % count, T(1));
}
void hot_spots() {
  Buffer<int> words(1 << 20, zero), none(1);
  Buffer<float> floats(1 << 20, zero);
  for (int count : {8, 32, 128}) {
    hot_words<<<32 * SMS, 256>>>(words.data, 1, 1, count); exact(named("hot/words_", count), none);
    hot_words<<<32 * SMS, 256>>>(floats.data, 1, 1, count); exact(named("hot/floats_", count), none);
  }
  for (int run : {1024, 4096, 16384, 65536}) { hot_words<<<256 * SMS, 256>>>(words.data, run, 128, 1 << 20); exact(named("hot/moving_after_", run), none); }
}

// A block waits for its slowest line. Each thread follows a chain of `steps` loads, and a warp's lanes go to LINES lines.
template <int LINES, bool BARRIER> __global__ void slowest(const int* zeros, int* out, int steps, int mask) {
  int value = 0, line = thread_id() / (32 / LINES), lines = gridDim.x * blockDim.x / (32 / LINES);
#pragma unroll 1
  for (int step = 0; step < steps; step++, line += lines) {
    value = __ldcg(zeros + ((line * 40503u + value) & mask) * 32 + threadIdx.x % 32);
    if (BARRIER && __syncthreads_or(value)) break;
  }
  if (value) *out = 1;
}
// Each thread reads a row of its own, so a warp's load has 32 lines and misses one time in eight.
__global__ void rows(const float* in, float* out, int pitch, int length) {
  float sum = 0;
  for (int i = 0; i < length; i++) sum += in[thread_id() * pitch + i];
  if (sum == -1) *out = 1;
}
// A block's warps write neighbouring parts of the same lines.
__global__ void columns(float* out, int pitch) { out[thread_id() * pitch + blockIdx.y * blockDim.y + threadIdx.y] = 0; }
// Each line is read by so many warps of a block, so all but the first hit it, mostly while it is still on its way.
__global__ void share(const float* in, float* out, int readers, int lines, int mask) {
  const float* from = in + (thread_id() / 32 / readers * lines & mask) * 32 + threadIdx.x % 32;
  float sum = 0;
#pragma unroll 8
  for (int line = 0; line < lines; line++) sum += from[32 * line];
  if (sum == -1) *out = 1;
}
void waits() {
  const int n = 16 << 20;
  Buffer<int> zeros(n, zero), no_sum(1);
  Buffer<float> in(n, zero), out(n, zero), none(1);
  for (auto [memory, mask, steps] : {std::tuple("dram", n / 32 - 1, 32), std::tuple("l2", 1023, 128)}) {
    auto label = [stem = std::string("slowest/") + memory](const char* way) { return stem + way; };
    slowest<1, false><<<SMS, 32>>>(zeros, no_sum, steps, mask); exact(label("_1_line"), none);
    slowest<4, false><<<SMS, 32>>>(zeros, no_sum, steps, mask); exact(label("_4_lines"), none);
    slowest<32, false><<<SMS, 32>>>(zeros, no_sum, steps, mask); exact(label("_32_lines"), none);
    for (int threads : {32, 256, 1024}) { slowest<1, true><<<SMS, threads>>>(zeros, no_sum, steps, mask); exact(named(label("_block_").c_str(), threads), none); }
  }
  for (int threads : {32, 128})
    for (int pitch : {1024, 1028, 1025}) { rows<<<32, threads>>>(in, none, pitch, 512); exact(named("rows/", threads) + named("_pitch_", pitch), none); }
  for (int readers : {4, 8, 32}) { share<<<2 * SMS, 1024>>>(in, none, readers, 1024, (1 << 15) - 1); exact(named("awaited/l2_", readers), none); }
  share<<<2 * SMS, 1024>>>(in, none, 32, 1024, n / 32 - 1); exact("awaited/dram_32", none);
  share<<<8 * SMS, 256>>>(in, none, 8, 256, n / 32 - 1); exact("awaited/dram_8", none);
  for (int lines : {2, 4, 8, 16}) { columns<<<dim3(1024 / lines, 2048 * lines / 256), dim3(lines, 256 / lines)>>>(out, 2048); exact(named("columns/", lines), none); }
  for (int threads : {128, 512, 1024}) { copy<<<n / 4 / threads, threads>>>(in.data, out.data); exact(named("copy/blocks_of_", threads), none); }
}

int main() {
  blocks(); warps(); l1_rates(); l2_atomics(); memory_rates(); hot_spots(); waits();
}
