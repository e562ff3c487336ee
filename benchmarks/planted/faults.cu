// Four kernels with one planted fault each, on the line that says so. Each has other work as well.
#include <cuda_runtime.h>

__device__ __forceinline__ float smooth(float value) {
    return value / (1.0f + fabsf(value));
}

__global__ void gather_kernel(const float* x, const float* y, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float near = x[i];
    float far = y[(i % 1024) * (n / 1024) + i / 1024];  // planted
    float soft = smooth(near);
    out[i] = soft + far;
}

__global__ void transpose_kernel(const float* x, const float* y, float* out, int n) {
    __shared__ float tile[32][32];
    int i = blockIdx.x * 1024 + threadIdx.y * 32 + threadIdx.x;
    tile[threadIdx.y][threadIdx.x] = x[i];
    __syncthreads();
    float total = y[i];
    for (int k = 0; k < 8; ++k) {
        float across = tile[threadIdx.x][(threadIdx.y + k) % 32];  // planted
        total += across;
    }
    out[i] = total;
}

__global__ void __launch_bounds__(1024, 2) powers_kernel(const float* x, const float* y, float* out, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float seed = x[i], step = y[i] * 0.01f;
    float state[48];
#pragma unroll
    for (int k = 0; k < 48; ++k) state[k] = seed + k;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
#pragma unroll
        for (int k = 0; k < 48; ++k) state[k] = state[k] * 0.5f + step;  // planted
    }
    float total = 0;
#pragma unroll
    for (int k = 0; k < 48; ++k) total += state[k];
    out[i] = total;
}

__global__ void buckets_kernel(const float* x, const float* y, float* out, long long width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float total = x[i] + y[i];
#pragma unroll 1
    for (int k = 1; k <= 8; ++k) {
        long long key = ((long long)i << 20) + ((long long)k << 40);
        long long bucket = key / width;  // planted
        total += (float)(bucket & 7);
    }
    out[i] = total;
}

extern "C" void uncoalesced(const float* x, const float* y, float* out, int n) {
    gather_kernel<<<n / 256, 256>>>(x, y, out, n);
}

extern "C" void conflict(const float* x, const float* y, float* out, int n) {
    transpose_kernel<<<n / 1024, dim3(32, 32)>>>(x, y, out, n);
}

extern "C" void spill(const float* x, const float* y, float* out, int n) {
    powers_kernel<<<n / 1024, 1024>>>(x, y, out, 8);
}

extern "C" void division(const float* x, const float* y, float* out, int n) {
    buckets_kernel<<<n / 256, 256>>>(x, y, out, n + 3);
}
