"""Findings: from real counters of three transposes, and from counters set to show one thing."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from profilers import SAMPLES

from ktui.model.evidence import ProfiledCall, Roofs
from ktui.model.job import Case, Environment, TritonKernel
from ktui.model.kernel_names import short_name
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.profiles import flops, intensity, metrics, warps
from ktui.profiles.comparison import Movement, compare
from ktui.profiles.diagnosis import diagnose, trimmed
from ktui.profiles.fallback import with_timeline, with_triton_figures
from ktui.profiles.finding import Basis
from ktui.profiles.formats import read_profile
from ktui.profiles.suggestions import Adviser, ordering
from ktui.techniques.catalogue import Symptom, load_catalogue

H100 = Environment("cuda", "NVIDIA H100 80GB HBM3", "3.12", "2.11", "host")
ACCESS = {Symptom.UNCOALESCED, Symptom.BANK_CONFLICTS}


def kernel(name="k", time_us=100.0, counters=(), **values):
    """Metrics are given by short name. One that is a ratio is given as part and whole."""
    counters = dict(counters)
    for metric, value in values.items():
        ids = metrics.METRICS[metric].ways[0].counters
        counters |= zip(ids, value if isinstance(value, tuple) else (value,), strict=True)
    return ProfiledKernel(name=name, launches=1, total_us=time_us, counters=counters)


def profile(*kernels):
    total = sum(each.total_us or 0 for each in kernels)
    return Profile(format=Format.NCU_RAW, launches=len(kernels), total_us=total, kernels=kernels)


def titles(*kernels, call=None):
    return [each.title for each in diagnose(profile(*kernels), call)]


@pytest.mark.parametrize("sample", ["raw.csv", "details.csv", "details.txt"])
def test_the_transposes_are_uncoalesced_bank_conflicted_and_neither(sample):
    findings = diagnose(read_profile(SAMPLES / sample))
    access = [(short_name(f.kernel), f.symptom) for f in findings if f.symptom in ACCESS]
    assert access == [
        ("transpose_naive", Symptom.UNCOALESCED),
        ("transpose_tiled<0>", Symptom.BANK_CONFLICTS),
    ]
    assert [each.quotes[0].text for each in findings[:2]] == ["77.8%", "93.9%"]
    assert Symptom.DIVERGENCE not in {each.symptom for each in findings}


SLACK = {"sm_throughput": 30, "memory_throughput": 30}


@pytest.mark.parametrize(
    ("values", "title"),
    [
        (
            {"sm_throughput": 20, "memory_throughput": 90, "dram_throughput": 90},
            "Memory-bound: DRAM",
        ),
        ({"sm_throughput": 97, "memory_throughput": 97, "l1_throughput": 98}, "Memory-bound: L1"),
        ({"sm_throughput": 85, "memory_throughput": 40}, "Compute-bound: SM at 85.0%"),
        (SLACK, "Latency-bound"),
        ({**SLACK, "time_us": 2.0}, "Launch-bound: 2.00 us"),
        ({"load_sectors": (3200, 100)}, "Uncoalesced"),
        ({"spills": 400, "instructions": 10_000}, "Register spills"),
        ({"local_sectors": (10, 10)}, "Local memory"),
        ({"active_threads": 9}, "Divergence: 9.0 of 32"),
        ({**SLACK, "waves": 1.1}, "Tail wave: 1.1"),
        ({**SLACK, "blocks": 16, "sms": 132}, "Small grid: 16 blocks for 132"),
        ({"name": "my_matmul", "tensor_pipe": 0, "fma_pipe": 25}, "Tensor cores are idle"),
        ({"stall_barrier": (6, 10)}, "Stall: Warps wait at a barrier"),
        (
            {**SLACK, "max_occupancy": 25, "limit_registers": 2, "limit_shared": 4},
            "Low occupancy: 25.0%, limited by registers",
        ),
        (
            {**SLACK, "max_occupancy": 25, "limit_registers": 4, "limit_shared": 2},
            "Low occupancy: 25.0%, limited by shared memory",
        ),
    ],
)
def test_each_cause_is_found_and_ranked_first(values, title):
    assert titles(kernel(**values))[0].startswith(title)


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"sm_throughput": 30},
        {"fma_pipe": 90},
        {"tensor_pipe": 0, "fma_pipe": 5},
        {"spills": 0, "local_sectors": (0, 0), "active_threads": 0},
        {"excess_sectors": (0, 100), "load_sector_bytes": 4},
        {"load_sectors": (1600, 100)},
        {"excess_wavefronts": (0, 100), "bank_conflicts": 5000},
        {"excess_wavefronts": (90, 100), "shared_throughput": 0.1},
        {"waves": 62.06},
        {"stall_wait": (6, 10), "issue_active": 90},
    ],
)
def test_nothing_is_found_in_missing_or_harmless_counters(values):
    assert titles(kernel(**values)) == []


def test_few_warps_are_no_fault_where_a_unit_is_saturated():
    found = titles(kernel(sm_throughput=90, memory_throughput=40, max_occupancy=12.5, waves=1.1))
    assert found == ["Compute-bound: SM at 90.0% of its peak"]


def test_a_small_fault_in_the_long_kernel_outranks_a_large_one_in_the_short():
    both = (
        kernel("long", 900, excess_sectors=(30, 100)),
        kernel("short", 100, excess_sectors=(90, 100)),
    )
    assert [each.kernel for each in diagnose(profile(*both))] == ["long", "short"]


def test_a_trace_and_tritons_figures_give_an_estimate_and_a_measurement():
    trace = read_profile(SAMPLES / "trace.json")
    name = next(each.name for each in trace.kernels if "softmax" in each.name)
    findings = diagnose(with_triton_figures(trace, [TritonKernel(name, 80, 12, 0)]))
    assert {(each.title, each.basis) for each in findings} == {
        ("Low occupancy: 37.5%, limited by registers", Basis.ESTIMATED),
        ("Register spills", Basis.MEASURED),
    }


def call(host_us=10.0, **more):
    case = Case("long", "n=1", flops=2e8, bytes_moved=1e8)
    return ProfiledCall(case=case, environment=H100, host_us=host_us, **more)


def test_a_whole_call_shows_extra_traffic_and_a_slow_host():
    passes = [kernel(name, dram_mb=(1e8, 1e8), dram_throughput=85) for name in "ab"]
    top, second, *_ = diagnose(profile(*passes), call())
    assert top.title == "Moves 4.0 times the bytes that the spec needs"
    assert [quote.basis for quote in top.quotes[:2]] == [Basis.MEASURED, Basis.ESTIMATED]
    assert second.title == "One call makes 2 launches"
    assert titles(kernel(), call=call(host_us=500)) == [
        "Launch-bound: the host takes longer than the device"
    ]


def test_without_counters_the_spec_places_the_call_under_the_roofline():
    known = call(roofs=Roofs(2000, 50, "datasheet"))
    assert titles(kernel(), call=known) == ["Under the memory roof, at 50% of it"]
    (point,) = intensity.points(profile(kernel()), known)
    assert (point.flops_per_byte, point.tflops, point.basis) == (2, 2, Basis.ESTIMATED)


def test_counted_flops_place_a_kernel_unless_its_tensor_work_is_missing():
    counters = {
        "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum.per_cycle_elapsed": 1000,
        "smsp__cycles_elapsed.avg.per_second": 2e9,
        "dram__bytes.sum.per_second": 1e12,
    }
    (point,) = intensity.points(profile(kernel(counters=counters)), None)
    assert (point.flops_per_byte, point.tflops) == (4, 4)
    assert intensity.points(profile(kernel(counters=counters, tensor_pipe=70)), None) == []
    roofs = intensity.roofs_of(read_profile(SAMPLES / "raw.csv"), None)
    assert roofs.bandwidth_gb_s == pytest.approx(3352, abs=1)


KNOWN = sorted({*metrics.COUNTERS, warps.SM_THREADS, warps.SM_SHARED, warps.SM_REGISTERS})


@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from([None, 0, 0.4, 1, 31, 100, 1e9]), min_size=len(KNOWN), max_size=len(KNOWN)
    )
)
def test_any_counters_give_findings_that_quote_only_what_is_there(numbers):
    counters = {name: n for name, n in zip(KNOWN, numbers, strict=True) if n is not None}
    for finding in diagnose(profile(kernel(counters=counters)), call()):
        assert finding.quotes
        assert finding.target in metrics.METRICS | metrics.TOTALS
        assert {name for quote in finding.quotes for name in quote.counters} <= counters.keys()


def test_profiles_compare_by_name_and_then_by_order():
    before = profile(
        kernel("old", excess_sectors=(80, 100), occupancy=50, spills=1), kernel("same", 9)
    )
    after = profile(kernel("same", 90), kernel("new", 40, excess_sectors=(0, 100), occupancy=51))
    found = compare(before, after)
    assert [(pair.before, pair.after) for pair in found.pairs] == [("old", "new"), ("same", "same")]
    moved = [
        found.change(name, "old").movement for name in ("excess_sectors", "occupancy", "spills")
    ]
    assert moved == [Movement.BETTER, Movement.SAME, Movement.UNKNOWN]
    assert found.change("kernel_us", "same").movement is Movement.WORSE
    assert found.caveat is None
    assert "do not compare" in compare(before, read_profile(SAMPLES / "trace.json")).caveat


def test_suggestions_suit_the_kernels_language():
    finding = diagnose(profile(kernel(excess_wavefronts=(90, 100))))[0]

    def first(source):
        return Adviser(load_catalogue(), source, {}).suggest(finding)[0].technique.id

    assert (first("__global__ void k()"), first("@triton.jit")) == (
        "smem-padding",
        "operand-layout",
    )


def test_a_technique_for_another_kind_of_kernel_is_not_suggested():
    finding = diagnose(profile(kernel(excess_sectors=(90, 100))))[0]
    suggested = Adviser(load_catalogue(), "@triton.jit # attention scores", {}).suggest(finding)
    assert {each.technique.category for each in suggested} == {"global-memory"}


@pytest.mark.parametrize(("l2", "unit"), [(82, "DRAM"), (95, "L2")])
def test_a_cache_that_only_passes_dram_traffic_on_is_not_blamed(l2, unit):
    busy = kernel(sm_throughput=40, memory_throughput=l2, dram_throughput=81, l2_throughput=l2)
    assert diagnose(profile(busy))[0].title.startswith(f"Memory-bound: {unit} at")


def test_the_order_of_suggestions_names_only_what_the_catalogue_has():
    catalogue, order = load_catalogue(), ordering()
    for symptom, ids in order["first"].items():
        assert set(ids) <= {each.id for each in catalogue.treating(Symptom(symptom))}, symptom
    assert set(order["triton"]["cannot"]) <= catalogue.techniques.keys()
    assert order["needs"].keys() <= {*catalogue.categories, *catalogue.techniques}


def suggested(found):
    return {each.technique.id for each in Adviser(load_catalogue(), "", {}).suggest(found)}


TENSOR = "sm__ops_path_tensor_src_{}.sum.per_second"
BUSY_SM = {"name": "gemm", "sm_throughput": 85, "memory_throughput": 40}


@pytest.mark.parametrize(
    ("values", "showing", "technique"),
    [
        (BUSY_SM, {"tensor_pipe": 70}, "tensor-cores"),
        (BUSY_SM, {"name": "cutlass_80_tensorop_s1688gemm"}, "tensor-cores"),
        (BUSY_SM, {"counters": {TENSOR.format("bf16_dst_fp32"): 1e14}}, "half-precision"),
        (BUSY_SM, {"name": "add<c10::BFloat16>(int)"}, "half-precision"),
        (SLACK, {"load_sectors": (1600, 100), "load_sector_bytes": 32}, "vectorised-access"),
        (SLACK, {"counters": {"smsp__inst_executed_op_ldgsts.sum": 9}}, "async-copy"),
        ({"time_us": 3.0}, {"from_graph": 100}, "cuda-graphs"),
    ],
)
def test_what_a_kernel_does_already_is_not_suggested(values, showing, technique):
    assert technique in suggested(diagnose(profile(kernel(**values)))[0])
    stored = trimmed(profile(kernel(**values | showing)))
    assert technique not in suggested(diagnose(stored)[0])


def test_a_counter_outweighs_a_sign_in_the_source():
    (idle,) = diagnose(profile(kernel("matmul", tensor_pipe=0, fma_pipe=25)))
    adviser = Adviser(load_catalogue(), "tl.dot(a, b)", {}, frozenset({"tensor-cores"}))
    assert adviser.suggest(idle)[0].technique.id == "tensor-cores"


def test_a_traces_graph_is_known_to_ncus_profile_of_the_same_call():
    traced = profile(kernel("void ns::k<float>(float*)", from_graph=100))
    counted = with_timeline(profile(kernel("void k<float>(float *)")), traced)
    (slow_host,) = diagnose(counted, call(host_us=500))
    assert "already" in slow_host.explanation and "cuda-graphs" not in suggested(slow_host)


def test_low_occupancy_needs_neither_a_duration_nor_its_ceiling():
    assert titles(kernel(time_us=None, occupancy=8.3)) == ["Low occupancy: 8.3%"]
    assert titles(kernel(time_us=None, occupancy=80)) == []


def test_a_tiny_kernel_has_only_what_is_above_a_launch_to_gain():
    tiny = replace(call(host_us=1), case=Case("tiny", "", flops=1e5, bytes_moved=1e5))
    tiny = replace(tiny, roofs=Roofs(2000, 50, "datasheet"))
    found = diagnose(profile(kernel(time_us=2.25, blocks=4, sms=132)), tiny)
    assert "Too little work for the roofline: at most 1.5x is left" in [f.title for f in found]
    assert found[0].title.startswith("Small grid") and found[0].at_stake == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    "paths",
    [
        {"fp16_dst_fp32_sparsity_off": 3, "bf16_dst_fp32_sparsity_on": 1},  # Ampere and Ada
        {"fp16": 3, "fp8_sparsity_off": 1},  # Hopper
        {"fp16_dst_fp32": 1, "fp4_dst_fp32": 1, "fp4_fp6_fp8_dst_fp32": 2},  # GB100
        {"fp8_dst_fp32_sparsity_off": 3, "fp4_fp6_dst_fp16_sparsity_off": 1},  # GB20x
        {"fp16": 4, "fp16_dst_fp32": 4, "fp16_dst_fp32_sparsity_off": 4, "fp16_realtime": 4},
    ],
)
def test_tensor_work_is_counted_once_on_each_architecture(paths):
    counters = {TENSOR.format(path): tflops * 1e12 for path, tflops in paths.items()}
    counters["dram__bytes.sum.per_second"] = 1e11
    (point,) = intensity.points(trimmed(profile(kernel(counters=counters, tensor_pipe=50))), None)
    assert (point.tflops, point.flops_per_byte) == (4, 40)


def test_the_counters_that_ada_and_blackwell_name_otherwise():
    counters = {
        "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed": 30,
        "sm__pipe_tensor_cycles_active_v2.avg.pct_of_peak_sustained_elapsed": 60,
        "dram__bytes_op_read.sum": 3e6,
        "dram__bytes_op_write.sum": 1e6,
        "smsp__sass_thread_inst_executed_op_ffma2_pred_on.sum.per_cycle_elapsed": 1000,
        flops.HERTZ: 2e9,
    }
    values = metrics.values_of(kernel(counters=counters))
    assert (values["tensor_pipe"].number, values["dram_mb"].number) == (60, 4)
    assert flops.ordinary_rate(counters) == 8e12


def test_what_is_at_stake_ends_where_dram_is_at_its_peak():
    def stake(**values):
        findings = diagnose(profile(kernel(memory_throughput=90, dram_throughput=88, **values)))
        return next(each.at_stake for each in findings if each.symptom in ACCESS)

    assert stake(excess_wavefronts=(90, 100), shared_throughput=90) == pytest.approx(0.12)
    # The caches serve the extra sectors in the first, and DRAM does in the second.
    assert stake(excess_sectors=(66, 100), l1_hit=64, l2_hit=50) == pytest.approx(0.12)
    assert stake(excess_sectors=(66, 100), l1_hit=0, l2_hit=0) == pytest.approx(0.66 * 0.9)


def test_a_collective_gets_no_advice_on_its_grid():
    few_blocks = {"blocks": 8, "sms": 148}
    assert titles(kernel("scale", **few_blocks)) == ["Small grid: 8 blocks for 148 SMs"]
    assert titles(kernel("void multimem_all_reduce_kernel<16>(int)", **few_blocks)) == []
