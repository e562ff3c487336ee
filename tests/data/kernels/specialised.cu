// The shape of a Hopper GEMM: one warpgroup loads with TMA, and one multiplies. It is only parsed.
#include <cuda.h>
#include <cstdint>

constexpr int BM = 64, BN = 64, BK = 64, STAGES = 4;

struct Tiles {
  alignas(128) half left[STAGES * BM * BK];
  alignas(128) half right[STAGES * BN * BK];
};

__device__ void await(uint64_t* flag, int phase) {
  asm volatile("mbarrier.try_wait.parity.shared.b64 _, [%0], %1;" ::"l"(flag), "r"(phase));
}

__device__ void release(uint64_t* flag) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"l"(flag));
}

__device__ void fetch(half* to, const CUtensorMap* from, uint64_t* flag, int x, int y) {
  uint32_t address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global [%0], [%1, {%3, %4}], [%2];"
               ::"r"(address), "l"(from), "l"(flag), "r"(x), "r"(y));
}

__device__ void multiply(float* sums, half* a, half* b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 %0, %1, %2;"
               : "+f"(sums[0]) : "l"(a), "l"(b));
}

__global__ void ring_kernel(const __grid_constant__ CUtensorMap A,
                            const __grid_constant__ CUtensorMap B, float* C, int N, int K) {
  extern __shared__ __align__(128) char pool[];
  Tiles& tiles = *reinterpret_cast<Tiles*>(pool);
  half* left = tiles.left;
  half* right = tiles.right;
  __shared__ uint64_t landed[STAGES], drained[STAGES];
  const int group = threadIdx.x / 128;
  if (group == 0) {
    for (int k = 0; k < K / BK; ++k) {
      await(&drained[k % STAGES], k / STAGES % 2);
      fetch(&left[k % STAGES * BM * BK], &A, &landed[k % STAGES], k * BK, blockIdx.y * BM);
      fetch(&right[k % STAGES * BN * BK], &B, &landed[k % STAGES], k * BK, blockIdx.x * BN);
    }
  } else {
    float sums[32] = {};
    for (int k = 0; k < K / BK; ++k) {
      await(&landed[k % STAGES], k / STAGES % 2);
      multiply(sums, &left[k % STAGES * BM * BK], &right[k % STAGES * BN * BK]);
      release(&drained[k % STAGES]);
    }
    for (int i = 0; i < 32; ++i) C[(blockIdx.y * BM + i) * N + threadIdx.x - 128] = sums[i];
  }
}

void ring(CUtensorMap A, CUtensorMap B, float* C, int M, int N, int K) {
  ring_kernel<<<dim3(N / BN, M / BM), 256, sizeof(Tiles)>>>(A, B, C, N, K);
}
