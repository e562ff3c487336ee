"""Ascend tables, the operators' models, and the roofline check on the command line and screen."""

import csv
import gzip
import io
import threading

import pytest
from driving import driving
from hypothesis import given
from hypothesis import strategies as st
from ktui.screens.evidence import ascend as screen

from ktui.errors import InputError
from ktui.model.profile import Format
from ktui.profiles.ascend import advice, export
from ktui.profiles.ascend.as_profile import find_table, is_header, read_profile
from ktui.profiles.ascend.operators import model
from ktui.profiles.ascend.report import Judgement
from ktui.profiles.ascend.roofline import check
from ktui.profiles.ascend.settings import AscendSettings, BandwidthUnit
from ktui.profiles.ascend.tensors import Unmodelled

TENSORS = (
    "Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats"
)
DETAILS = f"Name,Type,Accelerator Core,Duration(us),{TENSORS},aic_mac_ratio"
SUMMARY = f"Op Name,OP Type,Task Type,Task Duration(us),{TENSORS},mac_ratio"

# With these peaks, 2e6 FLOPs take 1 us and so do 1e5 bytes.
PEAKS = {"tflops": 2, "bandwidth": 0.1}
OPTIONS = ("--flops", "2", "--bandwidth", "0.1")


def cells(tensors):
    """`4,8 INT8 FRACTAL_NZ; 8` as the profiler's three cells. The default is BF16 and ND."""
    parts = [each.split() or ["", "DT_UNDEFINED"] for each in tensors.split(";")]
    shapes, dtypes, layouts = zip(
        *([*each, *["DT_BF16", "ND"][len(each) - 1 :]] for each in parts), strict=True
    )
    return [f'"{";".join(shapes)}"', ";".join(dtypes), ";".join(layouts)]


def work(kind, inputs, outputs):
    return model([kind, *cells(inputs), *cells(outputs)])[1]


def launch(duration, mac=0.9, name="mm", kind="MatMulV2", inputs=None, outputs="400,400"):
    """By default 2 x 400 x 400 x 625 FLOPs, which is 100 us, on 13.2 us of bytes."""
    inputs = inputs or "400,625; 625,400"
    return [name, kind, "AI_CORE", duration, *cells(inputs), *cells(outputs), mac]


ALL_REDUCE = ["hcom_allReduce__7_0", "hcom_allReduce_", "HCCL", 1000.5, *["N/A"] * 7]
STEP = [
    launch(200),
    launch(400, mac=0.8, name="slow[b]", kind="MatMulV3"),
    launch(900, mac=0.79),
    launch(50),
    launch(70, inputs="400,625; 600,400"),
    ALL_REDUCE,
    launch(125),
]


def table(rows, header=DETAILS, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([header.split(","), *rows])
    return text.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(content, name="kernel_details.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def checked(save):
    return lambda rows, header=DETAILS, **settings: check(
        save(table(rows, header)), AscendSettings(**PEAKS | settings)
    )


NZ = "DT_BF16 FRACTAL_NZ"
WORK = [
    # type, inputs, outputs, FLOPs, bytes
    ("MatMul", "2,3; 3,5", "2,5", 60, 62),
    ("MatMulV2", "3,2; 3,5", "2,5", 60, 62),
    ("MatMulV3", "2,3 FLOAT; 5,3 FLOAT; 5 FLOAT", "2,5 FLOAT", 60, 144),
    ("MatMulV2", "2,3; 3", "2", 12, 22),
    ("MatMulV2", f"3,2,16,16 {NZ}; 4,2,16,16 {NZ}", f"4,3,16,16 {NZ}", 196608, 13312),
    ("MatMulV2", f"2,30; 3,2,16,16 {NZ}", "2,40", 4800, 3352),
    ("BatchMatMulV2", "7,2,3; 7,5,3", "7,2,5", 420, 434),
    ("BatchMatMulV3", "4,1,2,3; 7,3,5", "4,7,2,5", 1680, 818),
    ("BatchMatMul", "7,2,3; 3,5", "14,5", 420, 254),
    ("QuantBatchMatmulV3", "2,32 INT8; 2,2,16,32 INT8 FRACTAL_NZ; 64 FLOAT", "2,64", 8192, 2624),
    ("WeightQuantBatchMatmulV2", "2,8; 8,4 DT_INT4; 4;;", "2,4", 128, 72),
    ("QuantBatchMatmulV4", "2,8 DT_HIFLOAT8; 8,4 DT_FLOAT4_E2M1", "2,4", 128, 48),
    ("TransposeBatchMatMul", "2,7,3; 7,3,5", "2,7,5", 420, 434),
    ("TransposeBatchMatMul", "7,2,3; 7,5,3", "2,1,35", 420, 434),
    ("GroupedMatmul", "6,3; 4,3,5;;; 4 INT64", "6,5", 180, 248),
    ("GroupedMatmul", "2,3; 4,3,5", "2,5", 60, 92),
    ("GroupedMatmul", "6,3; 6,5; 4 INT64", "4,3,5", 180, 248),
    ("GroupedMatmul", "2,3; 4,3; 3,5; 3,5", "2,5; 4,5", 180, 156),
    ("GroupedMatmulSwigluQuant", "6,3 INT8; 4,3,10 INT8", "6,5 INT8; 6 FLOAT", 360, 192),
    (
        "GroupedMatmulSwigluQuantV2",
        "6,16 INT8; 6 FLOAT; 2 INT64; 2,1,1,16,32 INT8 FRACTAL_NZ",
        "6,16 INT8; 6 FLOAT",
        6144,
        1280,
    ),
    ("Compressor", "4,8; 3,8; 5,8; 100,16,6 FLOAT", "1,3; 100,16,6 FLOAT", 512, 390),
    ("SparseAttnSharedkv", "2,4,8; 99,16,1,8;;; 2,1,5 INT32; 2,9 INT32", "2,4,8", 1280, 456),
    ("SparseAttn", "2,4,8; 999,8; 2,5 INT32", "2,4,8", 1280, 456),
    ("HcPre", "3,4,8; 24,32 FLOAT", "3,8", 4608, 3312),
    ("HcPost", "3,8; 3,4,8", "3,4,8", 192, 432),
    ("Conv2D", "2,3,8,8 FLOAT NCHW; 5,3,3,3 FLOAT NCHW", "2,5,6,6 FLOAT NCHW", 19440, 3516),
    ("Conv2D", "2,8,8,3 FLOAT NHWC; 3,3,3,5 FLOAT HWCN", "2,6,6,5 FLOAT NHWC", 19440, 3516),
    (
        "Conv2D",
        "1,1,4,4,16 FLOAT16 NC1HWC0; 9,2,16,16 FLOAT16 FRACTAL_Z",
        "1,2,2,2,16 FLOAT16 NC1HWC0",
        36864,
        9984,
    ),
    ("ScatterNdUpdate", "1000,8; 2,1 INT32; 2,8", "1000,8", 0, 72),
    ("ScatterPaKvCache", "2,8; 99,4,8; 2 INT32; 2,8; 99,4,8", "99,4,8; 99,4,8", 0, 136),
    ("DynamicQuant", "4,8", "4,8 INT8; 4 FLOAT", 0, 112),
    ("Transpose", "4,8; 2 INT64", "8,4", 0, 144),
]


@pytest.mark.parametrize(("kind", "inputs", "outputs", "flops", "moved"), WORK)
def test_an_operators_work(kind, inputs, outputs, flops, moved):
    found = work(kind, inputs, outputs)
    assert (found.flops, found.bytes) == (flops, moved)


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs", "reason"),
    [
        ("MatMulV2", "2,3; 4,5", "2,5", "[2,3] and [4,5] do not multiply to [2,5]"),
        ("MatMulV2", f"2,16; 3,2,16,16 {NZ}", "2,40", "do not multiply"),
        ("BatchMatMul", "7,2,3; 6,3,5", "7,2,5", "do not multiply"),
        ("TransposeBatchMatMul", "2,7,3; 7,4,5", "2,7,5", "do not multiply"),
        ("GroupedMatmulSwigluQuant", "6,3; 4,3,10", "6,10", "do not multiply"),
        ("Compressor", "4,8; 3,8; 5,9; 100,6", "1,3", "do not multiply"),
        ("HcPre", "3,4,8; 24,31", "3,8", "do not multiply"),
        ("Conv2D", "2,3,8,8; 5,3,3,3", "2,4,6,6", "do not multiply"),
        ("SparseAttnSharedkv", "2,4,8; 99,16,1,8;;;; 2,9 INT32", "2,4,8", "without indices"),
        ("MatMul", "-1,3; 3,5", "-1,5", "“-1,3” is not a fixed shape"),
        ("MatMul", "2,3 65535; 3,5", "2,5", "“65535” is unknown"),
        ("MatMul", "2,3", "2,5", "input 2 has no shape"),
        ("matmul_kernel", "2,3; 3,5", "2,5", "no model"),
        ("MatmulReduceScatter", "2,3; 3,5", "2,5", "no model"),
    ],
)
def test_what_cannot_be_modelled_says_why(kind, inputs, outputs, reason):
    with pytest.raises(Unmodelled) as refusal:
        work(kind, inputs, outputs)
    assert reason in str(refusal.value)


@given(st.tuples(*[st.integers(1, 5)] * 3), st.tuples(*[st.booleans()] * 5))
def test_mnk_is_found_however_the_operands_are_transposed_and_tiled(tiles, choices):
    def matrix(rows, columns, is_tiled, is_transposed=False):
        rows, columns = (columns, rows) if is_transposed else (rows, columns)
        return f"{columns},{rows},16,16 {NZ}" if is_tiled else f"{rows * 16},{columns * 16}"

    m, n, k = tiles
    inputs = f"{matrix(m, k, *choices[:2])}; {matrix(k, n, *choices[2:4])}"
    assert work("MatMulV2", inputs, matrix(m, n, choices[4])).mnk == (m * 16, n * 16, k * 16)


SHAPES = st.lists(st.lists(st.integers(0, 2).map(str), max_size=5).map(",".join), max_size=5)


@given(SHAPES, SHAPES, st.sampled_from(["INT32", NZ]))
def test_odd_shapes_give_work_or_a_reason(inputs, outputs, kind_of_tensor):
    sides = [";".join(s and f"{s} {kind_of_tensor}" for s in side) for side in (inputs, outputs)]
    for kind in {case[0] for case in WORK}:
        try:
            found = work(kind, *sides)
        except Unmodelled as reason:
            assert str(reason)
        else:
            assert found.flops >= 0 and found.bytes > 0


def test_rows_are_ranked_and_only_those_at_the_threshold_are_summed(checked):
    report = checked(STEP)
    assert [(row.line, row.waste_us) for row in report.counted] == [(3, 300), (2, 100), (8, 25)]
    assert [row.line for row in report.below_threshold] == [4]
    assert [(row.line, row.efficiency) for row in report.overestimated] == [(5, 2)]
    assert report.total.efficiency == 300 / 725
    by_type = [(s.worst.estimate.operator.type, s.launches, s.waste_us) for s in report.by_type]
    assert by_type == [("MatMulV3", 1, 300), ("MatMulV2", 2, 125)]
    assert [(gap.line, gap.reaching_threshold) for gap in report.gaps] == [(6, 1), (7, 0)]
    assert (report.launches, report.total_us) == (7, 2745.5)


@pytest.mark.parametrize(
    ("a", "b", "theory_us"),
    [("INT8", "INT8", 25), ("DT_FLOAT8_E4M3FN", "DT_FLOAT8_E5M2", 25), ("DT_BF16", "INT8", 100)],
)
def test_the_int8_scale_needs_both_operands_narrow(checked, a, b, theory_us):
    report = checked([launch(200, inputs=f"400,625 {a}; 625,400 {b}")], int8_scale=4)
    assert report.total.theory_us == theory_us


def test_the_slower_of_compute_and_memory_sets_the_theory(checked):
    report = checked([launch(200)], bandwidth=10, bandwidth_unit=BandwidthUnit.GB_S)
    assert report.total.theory_us == 132
    assert "memory-bound" in advice.first_check(report.total.worst)


def test_the_judgements_borders():
    efficiencies = (0.399, 0.4, 0.699, 0.7, 0.799, 0.8, 1.5, 1.501)
    places = [list(Judgement).index(Judgement.of(each)) for each in efficiencies]
    assert places == [0, 1, 1, 2, 2, 3, 3, 4]


@pytest.mark.parametrize(
    ("row", "hint"),
    [
        (launch(110), "fusion or batching"),
        (launch(50), "overestimates"),
        (launch(9, inputs="16,16; 16,16", outputs="16,16"), "launch cost"),
        (launch(200), "multiple of 16"),
        (launch(200, inputs="400,640; 640,400"), "Block Dim"),
        (launch(200, mac=0.3, inputs="400,640; 640,400"), "tiling"),
        (launch(200, inputs="400,640 FLOAT; 640,400 FLOAT"), "FP32"),
        (launch(200, kind="GroupedMatmul", inputs="400,625; 2,625,400"), "ceiling"),
        (launch(200, kind="Transpose", inputs="400,400"), "only moves data"),
    ],
)
def test_the_first_thing_to_check(checked, row, hint):
    assert hint in advice.first_check(checked([row]).rows[0])


def first_check_of(tmp_path, rows, more_columns=""):
    path = tmp_path / "kernel_details.csv"
    path.write_text(table(rows, ",".join(filter(None, (DETAILS, more_columns)))))
    report = check(path, AscendSettings(**PEAKS, mac_threshold=0))
    return advice.first_check(min(report.rows, key=lambda row: row.line))


@pytest.mark.parametrize(
    ("inputs", "name", "advises_nz", "advises_aligning"),
    [
        ("2,1000; 1000,4096", "mm", True, True),
        ("2,1024; 1024,4096", "mm", True, False),
        (f"2,1000; 256,63,16,16 {NZ}", "mm", False, True),
        (f"64,1,16,16 {NZ}; 256,64,16,16 {NZ}", "mm", False, False),
        ("2,1024; 1024,4096", "aclnnMatmulWeightNz_MatMulV2", False, False),
    ],
)
def test_a_layout_that_is_in_order_is_not_advised(
    tmp_path, inputs, name, advises_nz, advises_aligning
):
    said = first_check_of(tmp_path, [launch(900, name=name, inputs=inputs, outputs="2,4096")])
    assert "memory-bound" in said
    assert ("NZ" in said, "512 bytes" in said) == (advises_nz, advises_aligning)


def test_a_graph_or_hf32_is_advised_only_to_a_launch_without_it(tmp_path):
    short = launch(9, inputs="16,16; 16,16", outputs="16,16")
    assert "capture it" in first_check_of(tmp_path, [[*short, 2**32 - 1]], "Model ID")
    assert "capture it" not in first_check_of(tmp_path, [[*short, 26]], "Model ID")
    wide = launch(200, inputs="400,640 FLOAT; 640,400 FLOAT")
    assert "HF32" in first_check_of(tmp_path, [[*wide, "NO"]], "HF32 Eligible")
    assert "HF32" not in first_check_of(tmp_path, [[*wide, "YES"]], "HF32 Eligible")


@pytest.mark.parametrize(
    ("other", "is_shared"),
    [
        ([*launch(300), 0, 3, "1736408883704600.5\t"], True),
        ([*launch(300), 0, 3, "1736408883704900.5\t"], False),
        ([*launch(300), 1, 3, "1736408883704600.5\t"], False),
        ([*ALL_REDUCE, 0, 3, "1736408883704600.5\t"], False),
    ],
)
def test_cores_are_not_said_to_idle_while_another_stream_has_them(tmp_path, other, is_shared):
    row = [*launch(200, inputs="400,640; 640,400"), 0, 2, "1736408883704643.212\t"]
    said = first_check_of(tmp_path, [row, other], "Device_id,Stream ID,Start Time(us)")
    assert ("Other streams" in said, "Block Dim" in said) == (is_shared, not is_shared)


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ([ALL_REDUCE], "no shapes"),
        ([launch(70, kind="Mul")], "No launch could be modelled"),
        ([launch(0)], "No launch could be modelled"),
        ([launch(200, mac="N/A")], "no MAC ratio"),
        ([launch(200, mac=0.5)], "threshold of 0.8"),
        ([launch(50)], "over 150%"),
    ],
)
def test_without_a_counted_launch_there_is_no_judgement(checked, rows, why):
    report = checked(rows)
    assert report.total is None
    assert why in advice.why_no_judgement(report)


def test_a_threshold_of_zero_needs_no_mac_ratio(checked):
    assert checked([launch(200, mac="N/A")], mac_threshold=0).total.efficiency == 0.5


def test_mac_ratios_of_the_data_types_add_up(checked):
    header = DETAILS.replace("aic_mac_ratio", "aic_mac_fp16_ratio,aic_mac_int8_ratio")
    assert checked([[*launch(200, mac=0.7), 0.1]], header).counted[0].mac_ratio == 0.8


def respelt(duration, ratio):
    return [[*row[:3], duration(row[3]), *row[4:-1], ratio(str(row[-1]))] for row in STEP]


def comma(number):
    return (number if isinstance(number, str) else f"{number:.3f}").replace(".", ",")


FORMS = {
    "op_summary": table(STEP, SUMMARY),
    "output above": "loss, 1, Duration\n\n" + table(STEP),
    "utf-16 and tabs": table(STEP, delimiter="\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(table(STEP).encode()),
    "decimal commas": table(respelt(comma, comma), delimiter=";"),
    "only durations converted": table(respelt(comma, str), delimiter=";"),
    "thousands": table(respelt("{:,.2f}".format, str)),
    "nanoseconds": table(respelt(lambda us: us * 1000, str), DETAILS.replace("(us)", "（ns）")),
    "percentages": table(STEP).replace("0.9\n", "90%\n").replace("0.8\n", "80%\n"),
    "two files in one": table(STEP[:3]) + table(STEP[3:]),
    "a sum below": table([*STEP, [""] * 11, ["Total", "", "", 2745.5, *[""] * 7]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_result(save, form):
    path = save(FORMS[form])
    profile = read_profile(path)
    assert (profile.launches, profile.total_us) == (7, pytest.approx(2745.5))
    assert (profile.format is Format.ASCEND_SUMMARY) == (form == "op_summary")
    assert check(path, AscendSettings(**PEAKS)).total.efficiency == pytest.approx(300 / 725)


def test_a_profile_sums_by_name_and_keeps_missing_apart_from_zero(save):
    again = ["hcom_allReduce__7_1", *ALL_REDUCE[1:]]
    path = save(table([*STEP, again, launch("N/A", name="untimed"), launch(4)[:6]]))
    told = []
    profile = read_profile(path, lambda *done: told.append(done))
    assert [(each.name, each.launches, each.total_us) for each in profile.kernels] == [
        ("hcom_allReduce", 2, 2001),
        ("mm", 6, 1349),
        ("slow[b]", 1, 400),
        ("untimed", 1, None),
    ]
    assert [each.counters for each in profile.kernels[:2]] == [{}, {"aic_mac_ratio": 0.79}]
    untimed, short, communication = profile.notes
    assert "line 10" in untimed and "line 11" in short and "53%" in communication
    assert told[-1] == (path.stat().st_size,) * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table([launch("soon")]), r"csv:2: Duration\(us\): “soon” is not a number"),
        (table([launch(1), launch(-1)]), "csv:3: .* cannot be negative"),
        (table([launch(1, mac="high")]), "csv:2: aic_mac_ratio"),
        (table([]), "no launches"),
        ("OP Type,Core Type,Count,Total Time(us)\nMul,AI_CORE,1,2\n", "not an Ascend table"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        check(save(content), AscendSettings(**PEAKS))


def test_other_profilers_headers_are_not_taken_for_ascend():
    assert is_header(DETAILS)
    assert not is_header("Start (ns),Duration (ns),CorrId,Device,Name")
    assert not is_header("Name,Input Shapes,Call Stack,Host Self Duration(us)")


def test_a_folder_must_hold_one_capture(save, tmp_path):
    with pytest.raises(InputError, match="holds no kernel_details"):
        find_table(tmp_path)
    save("a,b\n", "other.csv")
    renamed = save(table(STEP), "renamed.csv")
    assert find_table(tmp_path) == renamed
    summary = save(table(STEP, SUMMARY), "rank0/PROF_1/mindstudio_profiler_output/op_summary_1.csv")
    assert find_table(tmp_path) == summary
    details = save(table(STEP), "rank0/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
    assert find_table(tmp_path) == details
    save(table(STEP, SUMMARY), "rank1/op_summary_2.csv")
    with pytest.raises(InputError, match=r"2 Ascend tables.*rank0/ASCEND.*rank1/op_summary_2"):
        find_table(tmp_path)


@pytest.mark.parametrize(
    "wrong",
    [{"tflops": 0}, {"bandwidth": float("nan")}, {"int8_scale": -1}, {"mac_threshold": 80}],
)
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(InputError):
        AscendSettings(**PEAKS | wrong)


def test_a_bandwidth_in_the_wrong_unit_is_noticed():
    def warns(bandwidth, unit):
        return bool(AscendSettings(tflops=313, bandwidth=bandwidth, bandwidth_unit=unit).warnings)

    found = [warns(number, unit) for number in (1.2, 1200) for unit in BandwidthUnit]
    assert found == [False, True, True, False]


def test_names_stay_text_in_the_csv(checked, tmp_path):
    risky = ["=1+1", "+a", "-a", "@a", "＝1", "1e5", "007", "TRUE", "MAR-1"]
    safe = ["算子", "_triton", 'a;"=b']
    report = checked([*(launch(200, name=name) for name in risky + safe), launch(1, kind="=x")])
    with export.write_csv(report, f"{tmp_path}/new/").open(encoding="utf-8-sig") as file:
        *rows, gap = csv.DictReader(file)
    assert [row["name"] for row in rows] == [f"'{name}" for name in risky] + safe
    assert (rows[0]["waste_us"], rows[0]["k"]) == ("100.0", "625")
    assert (gap["type"], gap["unmodelled_because"]) == ("'=x", "this type has no model")
    with pytest.raises(InputError, match="the profile itself"):
        export.write_csv(report, str(report.path))


def test_the_command_as_json(shop):
    shop.write("prof/kernel_details.csv", table(STEP))
    result = shop.json("roofline", "--input-path", "prof", *OPTIONS, "--top=1", "--output-path=.")
    assert (result["efficiency"], result["judgement"]) == (300 / 725, "advised")
    fields = ("line", "flops", "theory_us", "efficiency", "counted")
    assert [result["rows"][0][name] for name in fields] == [3, 2e8, 100, 0.25, True]
    assert [row["line"] for row in result["rows"]] == [3, 2, 8, 4, 5]
    assert "slow[b]" in shop.read(result["out"])


def test_the_command_in_words(shop):
    shop.write("step.csv", table(STEP))
    done = shop.ktui("roofline", "--csv", "step.csv", *OPTIONS, "--top", "2")
    text = " ".join(done.stdout.split())
    assert "41.4% of the roofline: tuning advised." in text
    assert "the first 2 of 3" in text and "[400,625] and [600,400]" in text
    done = shop.ktui("roofline", "--csv", "step.csv", *OPTIONS, "--bw-unit", "gb/s")
    assert "wrong unit" in done.stderr and "No judgement" in done.stdout


def test_peaks_are_never_guessed(shop):
    shop.write("step.csv", table(STEP))
    done = shop.ktui("roofline", "--csv", "step.csv", "--flops", "2")
    assert done.returncode == 2 and "--bandwidth" in done.stderr


async def give_peaks(app, path):
    app.app.push_screen(screen.AscendScreen(path))
    await app.until(lambda: app.screen == "PeaksForm")
    await app.press("2", "ctrl+s")
    await app.sees("Bandwidth is missing.")
    await app.press("tab")
    await app.type("0,1")
    await app.press("ctrl+s")


@pytest.mark.recorded
async def test_the_screen_asks_ranks_sorts_and_writes(project, save, tmp_path):
    async with driving(project.root, (80, 24)) as app:
        await give_peaks(app, save(table(STEP)))
        await app.sees("41.4% of the roofline: tuning advised.")
        await app.sees("Line 3       slow[b]")
        await app.press("S")
        await app.sees("Line 8 ")
        await app.press("5")
        await app.sees("do not multiply to [400,400]")
        await app.opens("ExportForm", "w")
        await app.press("ctrl+u")
        await app.type(str(tmp_path / "rows.csv"))
        await app.opens("AscendScreen", "ctrl+s")
    assert "slow[b]" in (tmp_path / "rows.csv").read_text()


@pytest.mark.recorded
async def test_a_file_that_cannot_be_read_brings_the_form_back(project, save):
    async with driving(project.root, (80, 24)) as app:
        await give_peaks(app, save(table([])))
        await app.sees("launches.")
        assert (app.screen, app.app.screen.text("bandwidth")) == ("PeaksForm", "0.1")
        await app.opens("HomeScreen", "escape")


@pytest.mark.recorded
async def test_a_long_read_shows_progress_and_can_be_left(project, save, monkeypatch):
    resumed, ended, finished = threading.Event(), threading.Event(), threading.Event()

    def held_halfway(path, settings, progress):
        progress(1, 2)
        resumed.wait(60)
        try:
            report = check(path, settings, progress)
            finished.set()
            return report
        finally:
            ended.set()

    monkeypatch.setattr(screen, "check", held_halfway)
    async with driving(project.root, (80, 24)) as app:
        await give_peaks(app, save(table(STEP)))
        await app.sees("50%")
        await app.opens("HomeScreen", "escape")
        resumed.set()
        await app.until(ended.is_set)
    assert not finished.is_set()
