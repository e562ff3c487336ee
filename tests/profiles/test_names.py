"""Kernels' shown names: what they keep, that they differ, and that stored ones still resolve."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktui.model.kernel_names import kernels_called, name_to_store, short_name, shown_names

ENABLED = "std::enable_if<(((8)>(0)))&&demo::Pack<Half>::exists, void>::type demo::norm<8>(int)"
PLAIN = "void at::elementwise_kernel<128, 4, at::SomeOperationWithALongName<float, float>>(int)"
WITH_LAMBDA = (
    "void at::elementwise_kernel<128, 2, at::gpu_kernel_impl<at::(anonymous namespace)::"
    "silu_kernel(at::Iterator&)::{lambda()#1}::operator()() const::{lambda(float)#1}>>(int)"
)
LONG = "update_all_the_cached_tendencies__FILE_src_cache_tendency_cache_jl_"


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("void (anonymous namespace)::tile<0>(const float *, int)", "tile<0>"),
        ("void <unnamed>::tile<(int)0>(const float *, int)", "tile<(int)0>"),
        ("aten::mul", "aten::mul"),
        ("Memcpy DtoD (Device -> Device)", "Memcpy DtoD (Device -> Device)"),
        ("matmul_naive(float..", "matmul_naive"),
        (ENABLED, "norm<8>"),
        ("std::enable_if_t<(2)<(4), void> scan<2>(int)", "scan<2>"),
        ("decltype (({parm#1}.run)()) launch<Op>(Op)", "launch<Op>"),
        ("typename Traits<float>::result reduce<float>(float*)", "reduce<float>"),
        ("main(int, char**)::{lambda(int)#1}::fill(int)", "fill"),
        (WITH_LAMBDA, "silu_kernel/elementwise_kernel"),
        (
            "void at::native::elementwise_kernel<4, at::native::AUnaryFunctor<float, float, "
            "at::native::MulFunctor<float>>, std::array<char *, 2>>(int, T2, T3)",
            "MulFunctor/elementwise_kernel",
        ),
        (
            "void cutlass::device_kernel<demo::gemm::cuda::dense_fp8_blockwise::DenseGemm>(Params)",
            "DenseGemm/device_kernel",
        ),
        (
            "std::enable_if<!(false), void>::type internal::gemvx::kernel<int, int, float, float, "
            "false, true, true, false, 7>(Params)",
            "gemvx/kernel",
        ),
    ],
)
def test_a_short_name_says_what_the_kernel_does(name, short):
    assert short_name(name) == short


@pytest.mark.parametrize(
    ("kernels", "width", "shown"),
    [
        (["a::fill(int)", "b::fill(int)", "copy(int)"], 48, ["fill [a]", "fill [b]", "copy"]),
        (["add(float*)", "add(double*)"], 48, ["add [float]", "add [double]"]),
        ([f"{LONG}L992", f"{LONG}L1013"], 18, ["update_all… [L992]", "update_al… [L1013]"]),
        (["add(int*)", "add(int**)"], 48, ["add #1", "add #2"]),
    ],
)
def test_namesakes_get_what_tells_them_apart(kernels, width, shown):
    assert list(shown_names(kernels, width).values()) == shown


PIECES = st.sampled_from([*"<>(){}[], #1k…", "::", "void ", "{lambda", "Functor", LONG])


@settings(max_examples=100)
@given(st.sets(st.lists(PIECES, min_size=1, max_size=9).map("".join)), st.sampled_from([18, 48]))
def test_any_kernels_get_names_that_fit_and_differ(kernels, width):
    shown = shown_names(kernels, width)
    assert len(set(shown.values())) == len(kernels)
    assert all(len(name) <= width for name in shown.values())


def test_the_names_that_the_first_release_stored_mean_what_they_meant():
    shown = shown_names([ENABLED, WITH_LAMBDA, PLAIN, f"{LONG}L992", f"{LONG}L1013"])
    assert kernels_called("enable_if", shown) == [ENABLED]
    assert kernels_called("gpu_kernel_impl/elementwise_kernel", shown) == [WITH_LAMBDA]
    assert kernels_called(f"{LONG[:47]}…", shown) == [f"{LONG}L992", f"{LONG}L1013"]
    assert all(kernels_called(name_to_store(each, shown), shown) == [each] for each in shown)


def test_a_name_that_once_meant_another_kernel_is_not_stored():
    renamed = WITH_LAMBDA.replace("gpu_kernel_impl", "apply")
    shown = shown_names([renamed, PLAIN])
    assert shown[PLAIN] == "elementwise_kernel"
    assert kernels_called("elementwise_kernel", shown)[0] == renamed
    assert name_to_store(PLAIN, shown) == PLAIN


def test_a_mark_finds_its_kernel_among_others():
    assert kernels_called("add [double]", shown_names(["sub(int)", "add(double*)"])) == [
        "add(double*)"
    ]
