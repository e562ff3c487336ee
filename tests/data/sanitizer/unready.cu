#include <cuda_runtime.h>
__global__ void adding(const float* x, const float* w, float* y, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) y[i] = 2 * x[i] + 1 + (w[i] == 12345.678f ? 1e-20f : 0.f);
}
extern "C" void uninit(const float* x, float* y, int n, cudaStream_t s) {
  float* w;
  cudaMalloc(&w, n * sizeof(float));
  adding<<<(n + 255) / 256, 256, 0, s>>>(x, w, y, n);
  cudaFree(w);
}
__global__ void masked(const float* x, float* y, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (threadIdx.x % 32 <= 16) __syncwarp(0xffff);
  if (i < n) y[i] = 2 * x[i] + 1;
}
extern "C" void badsync(const float* x, float* y, int n, cudaStream_t s) {
  masked<<<(n + 255) / 256, 256, 0, s>>>(x, y, n);
}
