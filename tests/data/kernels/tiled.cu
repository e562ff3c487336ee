// C = relu(A * B + bias), row-major, with sizes that are multiples of the tile.
// A later version could use __shfl_xor_sync(...) or wmma::mma_sync.
#include <cstdio>

constexpr int BM = 64;
constexpr int BN = 64;
constexpr int BK = 32;
constexpr int TM = 4;
constexpr int TN = 4;
constexpr int THREADS = (BM / TM) * (BN / TN);

__global__ void tiled_gemm(const float* __restrict__ A, const float* __restrict__ B,
                           const float* __restrict__ bias, float* __restrict__ C, int N, int K) {
  __shared__ float a_tile[BM][BK + 1];
  __shared__ float b_tile[BK][BN];
  const int top = blockIdx.y * BM;
  const int left = blockIdx.x * BN;
  const int row = threadIdx.x / (BN / TN) * TM;
  const int col = threadIdx.x % (BN / TN) * TN;
  float sums[TM][TN] = {};

  for (int k0 = 0; k0 < K; k0 += BK) {
    for (int at = threadIdx.x; at < BM * BK; at += THREADS)
      a_tile[at / BK][at % BK] = A[(top + at / BK) * K + k0 + at % BK];
    for (int at = threadIdx.x; at < BK * BN; at += THREADS)
      b_tile[at / BN][at % BN] = B[(k0 + at / BN) * N + left + at % BN];
    __syncthreads();

#pragma unroll
    for (int k = 0; k < BK; ++k) {
      float a[TM], b[TN];
      for (int i = 0; i < TM; ++i) a[i] = a_tile[row + i][k];
      for (int j = 0; j < TN; ++j) b[j] = b_tile[k][col + j];
      for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TN; ++j) sums[i][j] += a[i] * b[j];
    }
    __syncthreads();
  }

#if 0
  atomicAdd(C, sums[0][0]);
#endif
  for (int i = 0; i < TM; ++i) {
    for (int j = 0; j < TN; ++j) sums[i][j] = fmaxf(sums[i][j] + bias[left + col + j], 0.0f);
    *reinterpret_cast<float4*>(&C[(top + row + i) * N + left + col]) =
        make_float4(sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
  }
}

void gemm(const float* A, const float* B, const float* bias, float* C, int M, int N, int K) {
  if (K % BK) printf("K must be a multiple of 32; __ldg(A) does not help\n");
  dim3 grid(N / BN, M / BM);
  tiled_gemm<<<grid, THREADS>>>(A, B, bias, C, N, K);
}
