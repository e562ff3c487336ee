// An fp32 product of square matrices, tiled in shared memory and in registers.
#ifndef BM
#define BM 64
#define BN 64
#define BK 8
#define TM 4
#define TN 4
#endif

constexpr int THREADS = (BM / TM) * (BN / TN);

extern "C" __global__ void __launch_bounds__(THREADS)
    sgemm(const float* a, const float* b, float* out, int n) {
    __shared__ float left[BK][BM], right[BK][BN];
    const int row = threadIdx.x / (BN / TN) * TM, col = threadIdx.x % (BN / TN) * TN;
    a += blockIdx.y * BM * n;
    b += blockIdx.x * BN;
    float total[TM][TN] = {};
    for (int start = 0; start < n; start += BK) {
        for (int at = threadIdx.x; at < BM * BK; at += THREADS)
            left[at % BK][at / BK] = a[at / BK * n + start + at % BK];
        for (int at = threadIdx.x; at < BK * BN; at += THREADS)
            right[at / BN][at % BN] = b[(start + at / BN) * n + at % BN];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < BK; ++k)
#pragma unroll
            for (int i = 0; i < TM; ++i)
#pragma unroll
                for (int j = 0; j < TN; ++j) total[i][j] += left[k][row + i] * right[k][col + j];
        __syncthreads();
    }
    out += (blockIdx.y * BM + row) * n + blockIdx.x * BN + col;
    for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TN; ++j) out[i * n + j] = total[i][j];
}

#ifndef __CUDACC_RTC__
void run(const float* a, const float* b, float* out, int n, cudaStream_t stream) {
    sgemm<<<dim3(n / BN, n / BM), THREADS, 0, stream>>>(a, b, out, n);
}
#endif
