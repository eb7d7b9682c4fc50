// Sound code that looks as if it had mistakes.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <mma.h>

namespace cg = cooperative_groups;
constexpr int BLOCKS = 8, THREADS = 128, N = BLOCKS * THREADS;
#define KERNEL(name) __global__ void name(const int* in, int* out)
#define T threadIdx.x
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(same_flag) {
  if (in[ID] % 3) out[0] = 1;
}
KERNEL(same_flag_by_exchange) {
  __shared__ int seen;
  if (T == 40) atomicExch(&seen, 1), atomicExch(out, 1);
  if (T == 70) seen = 1, out[0] = 1;
  __syncthreads();
  out[1 + blockIdx.x] = seen;
}
KERNEL(marked_unless_marked) {
  if (out[in[ID] % 100] != 77) out[in[ID] % 100] = 77;
}
struct Shelf {
  int spare[3], stock;
  __device__ __noinline__ bool take() { return spare[1] == 0 && stock > 0 && atomicSub(&stock, 1) > 0; }
};
__device__ Shelf shelves[2] = {{{}, 100}, {{}, 100}};
KERNEL(tested_twice) {
  if (shelves[T / 64].take()) out[ID] = 1;
}
KERNEL(all_set_then_read) {
  __shared__ int scale;
  scale = in[blockIdx.x];
  asm volatile("" ::: "memory");
  out[ID] = scale;
}
KERNEL(neighbouring_bytes) {
  __shared__ char bytes[THREADS];
  bytes[T * 37 % THREADS] = T;
  ((char*)out)[T * BLOCKS + blockIdx.x] = T;
  __syncthreads();
  out[N / 2] = bytes[0];
}
// As Triton does with a tile that is smaller than the block: all threads load it, and its owners store.
KERNEL(spare_threads) {
  int value;
  asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(out + blockIdx.x * 16 + T % 16));
  if (T < 16) out[blockIdx.x * 16 + T] = value + 1;
}
KERNEL(loaded_past_the_row) {
  int value;
  asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(out + blockIdx.x * 100 + T));
  if (T < 100) out[blockIdx.x * 100 + T] = value + 1;
}
KERNEL(part_of_a_vector) {
  int4 *points = (int4*)out, other;
  asm volatile("ld.global.v4.s32 {%0, %1, %2, %3}, [%4];"
               : "=r"(other.x), "=r"(other.y), "=r"(other.z), "=r"(other.w) : "l"(points + in[ID] % 200));
  if (ID < N / 4 && other.x != 7) points[ID].w = other.y + other.z + T;
}
// nvcc loads `first` in all threads, and then chooses.
KERNEL(loaded_ahead_of_its_condition) {
  __shared__ int first;
  int own = in[ID];
  if (T == 0) first = own;
  asm volatile("" ::: "memory");
  out[ID] = T == 0 ? first : own;
}
// As in CUDA's guide: no fence on the side that reads, and a plain store resets the count.
__device__ unsigned finished;
KERNEL(last_block) {
  __shared__ bool is_last;
  out[ID] = in[ID];
  __threadfence();
  __syncthreads();
  if (T == 0) is_last = atomicInc(&finished, BLOCKS) == BLOCKS - 1;
  __syncthreads();
  if (!is_last) return;
  int sum = 0;
  for (int block = 0; block < BLOCKS; block++) sum += out[block * THREADS + T];
  out[T] = sum;
  if (T == 0) finished = 0;
}
__device__ volatile int ready[BLOCKS];
KERNEL(look_back) {
  __shared__ int before;
  if (T == 0) {
    while (blockIdx.x && !ready[blockIdx.x - 1]) {}
    __threadfence();
    before = blockIdx.x ? out[ID - 1] : 0;
  }
  __syncthreads();
  out[ID] = before + in[ID];
  __syncthreads();
  if (T == 0) __threadfence(), ready[blockIdx.x] = 1;
}
__device__ int locks[4];
KERNEL(lanes_take_locks) {
  if (T % 16 > 1) return;
  while (atomicCAS(locks + T / 32, 0, 1)) {}
  __threadfence();
  out[T / 32] += in[ID];
  __threadfence();
  atomicExch(locks + T / 32, 0);
}
KERNEL(swap_loop) {
  int old = out[0], assumed;
  do old = atomicCAS(out, assumed = old, 3 * old % 1000 + in[ID]);
  while (T < 2 && old != assumed);
  if (in[ID] > out[1]) atomicMax(out + 1, in[ID]);
}
KERNEL(shared_flag) {
  __shared__ int message;
  __shared__ volatile int sent;
  if (T == 0) sent = 0;
  __syncthreads();
  if (T == 70) message = in[ID], __threadfence_block(), sent = 1;
  if (T % 64 != 5) return;
  while (!sent) {}
  __threadfence_block();
  out[ID] = message;
}
KERNEL(early_return) {
  __shared__ int tile[THREADS];
  if (T >= 70) return;
  tile[T] = in[ID];
  __syncthreads();
  int sum = tile[69 - T];
  for (int apart = 1; apart < 32; apart *= 2) {
    int other = __shfl_down_sync(~0u, sum, apart);
    if (T + apart < 70) sum += other;
  }
  out[ID] = sum;
}
KERNEL(return_after_a_store) {
  if (T % 32 > 20) {
    out[ID] = 0;
    return;
  }
  int value = __shfl_sync(~0u, in[ID], 3);
  __syncthreads();
  out[ID] = value;
}
struct __align__(8) Padded { int key; char flag; };
KERNEL(padding) {
  __shared__ Padded tile[THREADS];
  __shared__ unsigned bits[4];
  tile[T].key = in[ID], tile[T].flag = 1;
  if (T < 4) bits[T] |= 1;
  __syncthreads();
  if (ID < N / 2 && bits[T % 4] & 1) ((Padded*)out)[ID] = tile[THREADS - 1 - T];
}
// Only the first rows of the left factor are set, and only those of the product are used.
KERNEL(idle_rows) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half factors[2][256];
  __shared__ __align__(32) float sums[256];
  if (T >= 32) return;
  for (int i = T; i < 256; i += 32) factors[1][i] = in[i];
  factors[0][T] = in[ID];
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0), load_matrix_sync(a, factors[0], 16), load_matrix_sync(b, factors[1], 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(sums, c, 16, mem_row_major);
  __syncwarp();
  out[ID] = sums[T];
}
KERNEL(groups) {
  __shared__ int tile[THREADS];
  auto pair = cg::tiled_partition<64>(cg::this_thread_block());
  auto eight = cg::tiled_partition<8>(pair);
  tile[T] = in[ID];
  pair.sync();
  int value = cg::reduce(pair, tile[T ^ 32], cg::plus<int>());
  tile[T] = value;
  eight.sync();
  if (T % 3) value += cg::reduce(cg::coalesced_threads(), tile[T ^ 7], cg::plus<int>());
  out[ID] = value;
}
KERNEL(whole_grid) {
  out[ID] = in[ID];
  cg::this_grid().sync();
  int other = out[N - 1 - ID];
  cg::this_grid().sync();
  out[ID] = other;
}
KERNEL(stages) {
  __shared__ __align__(16) int tiles[2][THREADS];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  int sum = 0;
  for (int used = 0, fetched = 0; used < BLOCKS; used++) {
    for (; fetched < BLOCKS && fetched < used + 2; fetched++) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, tiles[fetched % 2], in + fetched * THREADS, sizeof tiles[0], pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    sum += tiles[used % 2][THREADS - 1 - T];
    pipeline.consumer_release();
  }
  out[ID] = sum;
}
__global__ void __cluster_dims__(4) cluster_bins(const int* in, int* out) {
  __shared__ int bins[THREADS];
  cg::cluster_group cluster = cg::this_cluster();
  bins[T] = 0;
  cluster.sync();
  atomicAdd(cluster.map_shared_rank(bins, in[ID] % 4) + in[ID] % THREADS, 1);
  cluster.sync();
  out[ID] = bins[T];
}
__global__ void every_other(int* out, int first) { out[2 * ID + first] += 1; }

int main() {
  int *in, *out, numbers[N];
  for (int i = 0; i < N; i++) numbers[i] = i;
  cudaMalloc(&in, sizeof numbers), cudaMalloc(&out, sizeof numbers);
  cudaMemcpy(in, numbers, sizeof numbers, cudaMemcpyHostToDevice), cudaMemset(out, 0, sizeof numbers);
  for (auto kernel : {same_flag, all_set_then_read, neighbouring_bytes, last_block, look_back, lanes_take_locks, swap_loop,
                      shared_flag, early_return, return_after_a_store, padding, idle_rows, groups, stages, cluster_bins,
                      spare_threads, loaded_past_the_row, part_of_a_vector, same_flag_by_exchange, marked_unless_marked,
                      tested_twice, loaded_ahead_of_its_condition})
    kernel<<<BLOCKS, THREADS>>>(in, out);
  void* arguments[] = {&in, &out};
  cudaLaunchCooperativeKernel((void*)whole_grid, BLOCKS, THREADS, arguments);

  cudaStream_t streams[2];
  cudaEvent_t done;
  cudaEventCreate(&done);
  for (int i = 0; i < 2; i++) cudaStreamCreate(streams + i), every_other<<<BLOCKS / 2, THREADS, 0, streams[i]>>>(out, i);
  every_other<<<BLOCKS / 2, THREADS>>>(out, 0);
  every_other<<<BLOCKS / 2, THREADS, 0, streams[0]>>>(out, 0);
  cudaStreamSynchronize(streams[0]);
  every_other<<<BLOCKS / 2, THREADS, 0, streams[1]>>>(out, 0);
  cudaEventRecord(done, streams[1]);
  while (cudaEventQuery(done)) {}
  cudaMemsetAsync(out, 0, sizeof numbers, streams[0]);
  for (cudaStream_t stream : streams) {
    int* scratch;
    cudaMallocAsync(&scratch, sizeof numbers, stream), cudaMemsetAsync(scratch, 0, sizeof numbers, stream);
    every_other<<<BLOCKS / 2, THREADS, 0, stream>>>(scratch, 0);
    cudaFreeAsync(scratch, stream);
  }
  return cudaDeviceSynchronize();
}
