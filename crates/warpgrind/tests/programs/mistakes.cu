// Each kernel makes one mistake, and none if the program has an argument. `<- CAUSE` marks the lines of its report.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <cstdio>
#include "../../../../validation/kernels/barriers.h"

namespace cg = cooperative_groups;
constexpr int BLOCKS = 8, THREADS = 128, N = BLOCKS * THREADS;
#define KERNEL(name) __global__ void name(const int* in, int* out, bool mended)
#define T threadIdx.x
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(no_barrier) {
  __shared__ int tile[THREADS];
  tile[T] = in[ID];  // <- race_in_block
  if (mended) __syncthreads();
  out[ID] = tile[THREADS - 1 - T];  // <- race_in_block
}
KERNEL(tile_reused) {
  __shared__ int tile[THREADS];
  int sum = 0;
  for (int round = 0; round < 3; round++) {
    tile[T] = 1;  // <- race_in_block
    __syncthreads();
    sum += tile[(T + 32) % THREADS];  // <- race_in_block
    if (mended) __syncthreads();
  }
  out[ID] = sum;
}
KERNEL(volatile_lanes) {
  __shared__ int tile[THREADS];
  volatile int* lanes = tile;
  lanes[T] = in[ID];  // <- race_in_warp
  if (mended) __syncwarp();
  out[ID] = lanes[T ^ 1];  // <- race_in_warp
}
KERNEL(half_synced) {
  __shared__ int tile[THREADS];
  tile[T] = in[ID];  // <- race_in_warp
  __syncwarp(T % 32 < 16 ? 0xffff : 0xffff0000);
  out[ID] = tile[T ^ (mended ? 8 : 16)];  // <- race_in_warp
}
KERNEL(one_place) {
  out[mended ? ID : ID / 2] = in[ID];  // <- race_in_warp
}
KERNEL(early_total) {
  __shared__ int total;
  if (T == 0) total = 0;
  __syncthreads();
  if (T % 32 == 0) atomicAdd(&total, in[ID]);  // <- race_in_block
  if (mended) __syncthreads();
  if (T == 0) out[ID] = total;  // <- race_in_block
}
KERNEL(named_barrier) {
  __shared__ int tile[32];
  if (T < 32) {
    if (!mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
    tile[T] = in[ID];  // <- race_in_block
    if (mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (T < 64) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[ID] = tile[T - 32];  // <- race_in_block
  }
}
KERNEL(no_atomic) {
  if (mended) atomicAdd(out + T, in[ID]);
  else out[T] += in[ID];  // <- race_in_grid
}
KERNEL(used_by_one_lane) {
  __shared__ int tile[THREADS];
  tile[T] = in[ID];  // <- race_in_block
  if (mended) __syncthreads();
  int value = ((volatile int*)tile)[T ^ 32];  // <- race_in_block
  if (T == 21) out[blockIdx.x] = value;
}
KERNEL(behind_spare_threads) {
  int value;
  if (blockIdx.x == 0) asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(out + T % 32));  // <- race_in_grid
  if (ID < 32) out[64 + T] = value;
  if (blockIdx.x == BLOCKS - 1 && T < 32) out[mended ? ID : T] = -1;  // <- race_in_grid
}
KERNEL(chosen_by_one_lane) {
  __shared__ int first;
  int own = in[ID];
  if (T == 0) first = own;  // <- race_in_block
  if (mended) __syncthreads();
  out[ID] = T == 77 ? first : own;  // <- race_in_block
}
KERNEL(volatile_sum) {
  if (mended) atomicAdd(out + T, in[ID]);
  else ((volatile int*)out)[T] += in[ID];  // <- race_in_grid
}
KERNEL(cleared_too_late) {
  if (ID == 0) atomicExch(out, 5);  // <- race_in_grid
  if (ID == N - 1) out[mended] = 0;  // <- race_in_grid
}
__device__ int visited[BLOCKS], taken, sent;
KERNEL(visited_twice) {
  if (T || visited[mended * blockIdx.x]) return;  // <- race_in_grid
  visited[mended * blockIdx.x] = 1;  // <- race_in_grid
  out[ID] = 1;
}
KERNEL(tested_once) {
  if (T == 0 && (mended || taken < N)) out[atomicAdd(&taken, 1)] = 1;  // <- race_in_grid
}
KERNEL(relaxed_flag) {
  if (ID == 0) {
    out[0] = 5;  // <- race_in_grid
    asm volatile("st.release.gpu.s32 [%0], 1;" ::"l"(&sent) : "memory");
  }
  if (ID != N - 1) return;
  for (int seen = 0; !seen;) {
    if (mended) asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(&sent) : "memory");
    else asm volatile("ld.relaxed.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(&sent) : "memory");
  }
  out[1] = out[0];  // <- race_in_grid
}
KERNEL(tables_overlap) {
  __shared__ int counts[4 * THREADS];
  for (int i = T; i < 4 * THREADS; i += THREADS) counts[i] = 0;
  __syncthreads();
  int column = !mended && T == 100 ? 3 : T;
  for (int i = 0; i < in[9]; i++) counts[(in[ID] * 7 / 3 + i) % 4 * THREADS + column]++;  // <- race_in_block
  __syncthreads();
  out[ID] = counts[T];
}
KERNEL(narrow_scope) {
  if (mended) atomicAdd(out + T, in[ID]);
  else atomicAdd_block(out + T, in[ID]);  // <- narrow_scope
}
__device__ unsigned finished, lock;
KERNEL(no_fence) {
  if (T) return;
  out[1 + blockIdx.x] = in[ID];  // <- race_in_grid
  if (mended) __threadfence();
  else __threadfence_block();
  if (atomicInc(&finished, BLOCKS - 1) != BLOCKS - 1) return;
  __threadfence();
  int sum = 0;
  for (int block = 0; block < BLOCKS; block++) sum += out[1 + block];  // <- race_in_grid
  out[0] = sum;
}
KERNEL(opened_early) {
  if (T) return;
  while (atomicCAS(&lock, 0, 1)) {}
  __threadfence();
  if (!mended) atomicExch(&lock, 0);
  out[0] += in[ID];  // <- race_in_grid
  __threadfence();
  if (mended) atomicExch(&lock, 0);
}
__global__ void __cluster_dims__(2) no_cluster_barrier(const int* in, int* out, bool mended) {
  __shared__ int tile[THREADS];
  cg::cluster_group cluster = cg::this_cluster();
  cluster.sync();
  tile[T] = in[ID];  // <- race_in_cluster
  if (mended) cluster.sync();
  else __syncthreads();
  out[ID] = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1)[T];  // <- race_in_cluster
  cluster.sync();
}

KERNEL(one_group_short) {
  __shared__ int tiles[2][THREADS];
  for (int stage = 0; stage < 2; stage++) {
    __pipeline_memcpy_async(&tiles[stage][T], in + ID, 4);  // <- copy_not_awaited
    __pipeline_commit();
  }
  __pipeline_wait_prior(1);
  __syncthreads();
  out[ID] = tiles[mended ? 0 : 1][THREADS - 1 - T];  // <- copy_not_awaited
  __pipeline_wait_prior(0);
}
KERNEL(wait_without_barrier) {
  __shared__ int tile[THREADS];
  __pipeline_memcpy_async(tile + T, in + ID, 4);  // <- race_in_warp
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[ID] = tile[mended ? T : T ^ 1];  // <- race_in_warp
}
#define LOAD_IN_BULK(to, from, bytes, barrier) \
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" \
               ::"r"(shared(to)), "l"(from), "r"(bytes), "r"(shared(barrier)) : "memory")
#define STORE_IN_BULK(to, from, bytes) \
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;" \
               ::"l"(to), "r"(shared(from)), "r"(bytes) : "memory")
#define FINISH_STORES() asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory")
#define PROXY_FENCE() asm volatile("fence.proxy.async;" ::: "memory")
KERNEL(wrong_parity) {
  __shared__ __align__(16) int tile[THREADS];
  __shared__ u64 full;
  if (T == 0) initialise(&full, 1);
  __syncthreads();
  int sum = 0;
  for (int round = 0; round < 2; round++) {
    if (T == 0) expect(&full, 4 * THREADS);
    __syncthreads();
    if (!mended && round) wait(&full, 0);
    __syncthreads();
    if (T == 0) LOAD_IN_BULK(tile, in + round * THREADS, 4 * THREADS, &full);  // <- bulk_load_not_awaited
    __syncthreads();
    if (mended || !round) wait(&full, round);
    sum += tile[T];  // <- bulk_load_not_awaited
  }
  out[ID] = sum;
}
KERNEL(store_overwritten) {
  __shared__ __align__(16) int tile[THREADS];
  tile[T] = in[ID];
  PROXY_FENCE();
  __syncthreads();
  if (T == 0) STORE_IN_BULK(out + ID, tile, 4 * THREADS);  // <- bulk_store_not_awaited
  if (T == 0 && mended) FINISH_STORES();
  __syncthreads();
  tile[T] = 0;  // <- bulk_store_not_awaited
  __syncthreads();
  if (T == 0) FINISH_STORES();
}
KERNEL(no_proxy_fence) {
  __shared__ __align__(16) int tile[THREADS];
  tile[T] = in[ID];  // <- no_proxy_fence
  if (mended) PROXY_FENCE();
  __syncthreads();
  if (T == 0) STORE_IN_BULK(out + ID, tile, 4 * THREADS);  // <- no_proxy_fence
  if (T == 0) FINISH_STORES();
}
#define MULTIPLY(sums, tile) \
  asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0, %1, %2, %3}, %4, %4, 0;" \
               "wgmma.commit_group.sync.aligned;" : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]) \
               : "l"(16ull << 32 | 8 << 16 | shared(tile) / 16) : "memory")
#define FINISH_PRODUCTS(sums) asm volatile("wgmma.wait_group.sync.aligned 0;" : "+r"(sums[0]) :: "memory")
template <bool OVERWRITES> KERNEL(product) {
  __shared__ __align__(128) int4 tile[THREADS];
  int sums[4] = {};
  tile[T] = make_int4(in[ID], 1, 2, 3);
  PROXY_FENCE();
  __syncthreads();
  if (OVERWRITES) {
    MULTIPLY(sums, tile);  // <- product_not_awaited
    if (mended) FINISH_PRODUCTS(sums);
    __syncthreads();
    tile[T].x = 0;  // <- product_not_awaited
    FINISH_PRODUCTS(sums);
    out[ID] = sums[0];
  } else {
    MULTIPLY(sums, tile);  // <- product_not_awaited
    if (mended) FINISH_PRODUCTS(sums);
    out[ID] = sums[0] + 1;  // <- product_not_awaited
    FINISH_PRODUCTS(sums);
  }
}

KERNEL(shared_unset) {
  __shared__ float tile[THREADS];
  if (mended || T < 100) tile[T] = in[ID];
  __syncthreads();
  float top = tile[THREADS - 1 - T];  // <- unset_stored
  for (int apart = 16; apart; apart /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, apart));
  if (T % 32 == 0) out[ID] = __float_as_int(top);  // <- unset_stored
}
KERNEL(local_unset) {
  int steps[16];
  for (int i = 0; i < (mended ? 16 : 12); i++) steps[i] = i % 2;
  int step = steps[in[ID] % 16];  // <- unset_address
  out[ID] = in[step & 7];  // <- unset_address
}
__global__ void global_unset(const int* flags, int* out) {
  if (flags[ID] == 42) atomicAdd(out, 1);  // <- unset_branch
}
__global__ void bins_unset(const int* in, int* bins) {
  atomicAdd(bins + in[ID] % 64, 1);  // <- unset_stored
}
__global__ void copied_unset(const int* from, int* out) {
  __shared__ int tile[THREADS];
  __pipeline_memcpy_async(tile + T, from + ID, 4);  // <- unset_stored
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[ID] = 2 * tile[T];  // <- unset_stored
}

KERNEL(into_shared_neighbour) {
  __shared__ int first[THREADS], second[THREADS];
  first[T] = second[T] = in[ID];
  __syncthreads();
  out[ID] = first[mended ? T : T + 1] + second[THREADS - 1 - T];  // <- out_of_bounds
}
KERNEL(into_local_neighbour) {
  int first[8], second[8];
  for (int i = 0; i < 8; i++) first[i] = in[i], second[i] = in[i + T];
  out[ID] = first[in[ID] % (mended ? 8 : 9)] + second[in[ID] % 8];  // <- out_of_bounds
}
__global__ void into_next_buffer(const int* in, int* out, int shift) {
  out[ID] = in[ID + shift];  // <- out_of_bounds
}
__global__ void stale(const int* gone, int* out) {
  out[ID] = gone[ID];  // <- freed
}

KERNEL(absent_lane) {
  if (T % 32 >= 16) return;
  out[ID] = __shfl_xor_sync(0xffff, in[ID], mended ? 8 : 16);  // <- absent_lane
}
KERNEL(not_in_mask) {
  out[ID] = __ballot_sync(mended ? ~0u : 0xffff, in[ID] & 1);  // <- lane_not_in_mask
}
KERNEL(mask_too_wide) {
  int value = in[ID];
  if (T % 32 < 16) value += __shfl_xor_sync(mended ? 0xffff : ~0u, value, 1);  // <- skipped_collective
  out[ID] = value;  // <- skipped_collective
}
KERNEL(barrier_in_branch) {
  if (mended || T < 64) __syncthreads();  // <- skipped_barrier
  out[ID] = 1;  // <- skipped_barrier
}
KERNEL(uneven_loop) {
  for (int i = mended ? 0 : T / 64; i < in[3]; i++) __syncthreads();  // <- different_barriers
  out[ID] = 1;
  __syncthreads();  // <- different_barriers
}

__global__ void produce(const int* in, int* out) {
  out[ID] = in[ID];  // <- race_of_streams
}
__global__ void consume(const int* in, int* out) {
  out[ID] = in[ID] + 1;  // <- race_of_streams
}
__global__ void copied_too_soon(int* out) {
  out[ID] = 1;  // <- race_of_streams
}

int* buffer(bool is_set = true) {
  int *data, numbers[N];
  for (int i = 0; i < N; i++) numbers[i] = i;
  cudaMalloc(&data, sizeof numbers);
  if (is_set) cudaMemcpy(data, numbers, sizeof numbers, cudaMemcpyHostToDevice);
  return data;
}

int main(int count, char**) {
  bool mended = count > 1;
  int *in = buffer(), *out = buffer();
  for (auto kernel : {no_barrier, tile_reused, volatile_lanes, half_synced, one_place, early_total, named_barrier, no_atomic,
                      narrow_scope, no_fence, opened_early, no_cluster_barrier, one_group_short, wait_without_barrier,
                      wrong_parity, store_overwritten, no_proxy_fence, product<true>, product<false>, shared_unset,
                      local_unset, into_shared_neighbour, into_local_neighbour, absent_lane, not_in_mask, mask_too_wide,
                      barrier_in_branch, uneven_loop, used_by_one_lane, behind_spare_threads, volatile_sum,
                      cleared_too_late, visited_twice, tested_once, relaxed_flag, tables_overlap,
                      chosen_by_one_lane})
    kernel<<<BLOCKS, THREADS>>>(in, out, mended);
  int* copy = buffer();
  cudaMemcpy(copy, buffer(mended), 4 * N, cudaMemcpyDeviceToDevice);
  global_unset<<<BLOCKS, THREADS>>>(copy, out);
  bins_unset<<<BLOCKS, THREADS>>>(in, buffer(mended));
  copied_unset<<<BLOCKS, THREADS>>>(buffer(mended), out);
  into_next_buffer<<<BLOCKS, THREADS>>>(in, copy, !mended);
  int* gone = buffer();
  if (!mended) cudaFree(gone);
  stale<<<BLOCKS, THREADS>>>(gone, buffer());

  cudaStream_t first, second;
  cudaEvent_t ready;
  cudaStreamCreate(&first), cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking), cudaEventCreate(&ready);
  cudaDeviceSynchronize();
  if (!mended) cudaEventRecord(ready, first);
  produce<<<BLOCKS, THREADS, 0, first>>>(in, copy);
  if (mended) cudaEventRecord(ready, first);
  cudaStreamWaitEvent(second, ready);
  consume<<<BLOCKS, THREADS, 0, second>>>(copy, out);
  cudaDeviceSynchronize();
  int result;
  copied_too_soon<<<BLOCKS, THREADS, 0, mended ? first : second>>>(out);
  cudaMemcpy(&result, out + 5, 4, cudaMemcpyDeviceToHost);
  return cudaDeviceSynchronize();
}
