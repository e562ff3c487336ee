// D = X * W^T in half precision on Ampere. SM90_TMA_LOAD would need Hopper.
#include <cute/tensor.hpp>

using namespace cute;

template <class Tiler, class XLayout, class WLayout, class Loader, class Mma>
__global__ void linear_kernel(half_t const* X, half_t const* W, float* D, int m, int n, int k,
                              Tiler tiler, XLayout x_layout, WLayout w_layout, Loader loader,
                              Mma mma) {
  extern __shared__ half_t pool[];
  Tensor mX = make_tensor(make_gmem_ptr(X), make_shape(m, k), make_stride(k, _1{}));
  Tensor mW = make_tensor(make_gmem_ptr(W), make_shape(n, k), make_stride(k, _1{}));
  Tensor mD = make_tensor(make_gmem_ptr(D), make_shape(m, n), make_stride(n, _1{}));
  Tensor sX = make_tensor(make_smem_ptr(pool), x_layout);
  Tensor sW = make_tensor(make_smem_ptr(pool + cosize(x_layout)), w_layout);

  auto where = make_coord(blockIdx.x, blockIdx.y, _);
  Tensor gX = local_tile(mX, tiler, where, Step<_1, Underscore, _1>{});
  Tensor gW = local_tile(mW, tiler, where, Step<Underscore, _1, _1>{});
  Tensor gD = local_tile(mD, tiler, where, Step<_1, _1, Underscore>{});

  auto my_loads = loader.get_slice(threadIdx.x);
  Tensor x_from = my_loads.partition_S(gX);
  Tensor x_to = my_loads.partition_D(sX);
  Tensor w_from = my_loads.partition_S(gW);
  Tensor w_to = my_loads.partition_D(sW);

  auto my_mma = mma.get_slice(threadIdx.x);
  Tensor out = my_mma.partition_C(gD);
  Tensor acc = my_mma.make_fragment_C(out);
  Tensor x_regs = my_mma.partition_fragment_A(sX(_, _, 0));
  Tensor w_regs = my_mma.partition_fragment_B(sW(_, _, 0));
  auto x_reader = make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, half_t>{}, mma);
  auto w_reader = make_tiled_copy_B(Copy_Atom<SM75_U32x2_LDSM_N, half_t>{}, mma);
  Tensor x_staged = x_reader.get_slice(threadIdx.x).partition_S(sX);
  Tensor w_staged = w_reader.get_slice(threadIdx.x).partition_S(sW);
  Tensor x_view = x_reader.get_slice(threadIdx.x).retile_D(x_regs);
  Tensor w_view = w_reader.get_slice(threadIdx.x).retile_D(w_regs);
  clear(acc);

  constexpr int stages = decltype(size<2>(x_layout))::value;
  const int tiles = size<2>(gX);
  CUTE_UNROLL
  for (int tile = 0; tile < stages - 1; ++tile) {
    if (tile < tiles) {
      copy(loader, x_from(_, _, _, tile), x_to(_, _, _, tile));
      copy(loader, w_from(_, _, _, tile), w_to(_, _, _, tile));
    }
    cp_async_fence();
  }

  for (int tile = 0; tile < tiles; ++tile) {
    cp_async_wait<stages - 2>();
    __syncthreads();
    const int ahead = tile + stages - 1;
    if (ahead < tiles) {
      copy(loader, x_from(_, _, _, ahead), x_to(_, _, _, ahead % stages));
      copy(loader, w_from(_, _, _, ahead), w_to(_, _, _, ahead % stages));
    }
    cp_async_fence();
    copy(x_reader, x_staged(_, _, _, tile % stages), x_view);
    copy(w_reader, w_staged(_, _, _, tile % stages), w_view);
    gemm(mma, x_regs, w_regs, acc);
  }
  copy(acc, out);
}

void linear(half_t const* X, half_t const* W, float* D, int m, int n, int k) {
  auto tile_M = Int<128>{};
  auto tile_N = Int<64>{};
  auto tile_K = Int<32>{};
  auto stages = Int<3>{};
  auto atom = composition(Swizzle<2, 3, 3>{}, Layout<Shape<_8, _32>, Stride<_32, _1>>{});
  auto x_layout = tile_to_shape(atom, make_shape(tile_M, tile_K, stages));
  auto w_layout = tile_to_shape(atom, make_shape(tile_N, tile_K, stages));
  auto loader = make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>, half_t>{},
                                Layout<Shape<_32, _4>, Stride<_4, _1>>{}, Layout<Shape<_1, _8>>{});
  auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2, _2>>{});
  int bytes = (cosize(x_layout) + cosize(w_layout)) * sizeof(half_t);
  dim3 grid(m / tile_M, n / tile_N);
  linear_kernel<<<grid, size(mma), bytes>>>(X, W, D, m, n, k, make_shape(tile_M, tile_N, tile_K),
                                            x_layout, w_layout, loader, mma);
}
