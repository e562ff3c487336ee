"""C++ and CUDA source for the tests, and the marks of those that need a compiler."""

import sys

import pytest

from ktui.cuda.toolkit import find_cutlass, find_nvcc
from ktui.loop.measure import starting
from ktui.runs.following import Follower

needs_nvcc = pytest.mark.skipif(not find_nvcc(), reason="nvcc is not installed")
needs_cutlass = pytest.mark.skipif(
    not find_cutlass(sys.path), reason="no CUTLASS: pip install --no-deps nvidia-cutlass"
)

TRANSPOSE_SPEC = """\
import torch

CASES = {"square": {"rows": 4096, "cols": 4096}}
EDGE_CASES = {"ragged": {"rows": 33, "cols": 70}, "one": {"rows": 1, "cols": 1}}

def make_inputs(device, rows, cols):
    return (torch.randn(rows, cols, device=device),)

def reference(x):
    return x.t().contiguous()

def bytes_moved(rows, cols):
    return 8 * rows * cols
"""
TRANSPOSE = """\
#include "kernel.cuh"

extern "C" void transpose(const float* in, float* out, int rows, int cols, cudaStream_t stream) {
    dim3 block(32, 8), grid((cols + 31) / 32, (rows + 31) / 32);
    transpose_kernel<<<grid, block, 0, stream>>>(in, out, rows, cols);
}
"""
NAIVE = """\
__global__ void transpose_kernel(const float* in, float* out, int rows, int cols) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < cols && y + j < rows) out[x * rows + y + j] = in[(y + j) * cols + x];
}
"""
TILED = """\
__global__ void transpose_kernel(const float* in, float* out, int rows, int cols) {
    __shared__ float tile[32][32];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < cols && y + j < rows) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * cols + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < rows && y + j < cols) out[(y + j) * rows + x] = tile[threadIdx.x][threadIdx.y + j];
}
"""
PADDED = TILED.replace("[32][32]", "[32][33]")
CUTE = """\
#include <cute/tensor.hpp>

using namespace cute;

template <class In, class Out> __global__ void scale_kernel(In in, Out out) {
    Tensor from = local_tile(in, Shape<_128>{}, make_coord(blockIdx.x));
    Tensor to = local_tile(out, Shape<_128>{}, make_coord(blockIdx.x));
    to(threadIdx.x) = from(threadIdx.x) * 2 + 1;
}

extern "C" void scale(const float* x, float* y, int n, cudaStream_t stream) {
    scale_kernel<<<n / 128, 128, 0, stream>>>(make_tensor(make_gmem_ptr(x), make_shape(n)),
                                              make_tensor(make_gmem_ptr(y), make_shape(n)));
}
"""


def inline(body, cuda=None):
    """A load_inline kernel. torch's own headers would take half a minute, so it has Python's."""
    return f'''
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <Python.h>
void launch(const float* x, float* y, int n);
{body}
static PyObject* scale(PyObject*, PyObject* arguments) {{
    long long x, y; int n;
    if (!PyArg_ParseTuple(arguments, "LLi", &x, &y, &n)) return nullptr;
    launch((const float*)x, (float*)y, n);
    Py_RETURN_NONE;
}}
static PyMethodDef methods[] = {{{{"scale", scale, METH_VARARGS, ""}}, {{}}}};
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "one_name", "", -1, methods}};
PyMODINIT_FUNC PyInit_one_name() {{ return PyModule_Create(&module); }}
"""
built = load_inline("one_name", SOURCE, {cuda!r}, no_implicit_headers=True)

def run(x):
    y = torch.empty_like(x)
    built.scale(x.data_ptr(), y.data_ptr(), x.numel())
    return y
'''


def start(shop, candidate, baseline=None, budget=0.2):
    """Start comparing two entries on the shop's spec.py."""
    options = starting.Options(budget=budget, timeout=120)
    return starting.start_comparison(
        shop.root, baseline or candidate, candidate, "spec.py", options
    )


def compare(shop, candidate, baseline=None, budget=0.2):
    return Follower(start(shop, candidate, baseline, budget)).wait()
