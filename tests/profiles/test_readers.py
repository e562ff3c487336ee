"""Reading profilers' files. The ncu and PyTorch samples are trimmed from an H100's own."""

import csv
import gzip
import io
import json
import os
import re
import sys
import tarfile
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from places import DATA

from ktui.errors import InputError
from ktui.model.profile import Format
from ktui.profiles import opening
from ktui.profiles.counters import DURATION, figures_in, metric_id, scale_of
from ktui.profiles.formats import read_profile
from ktui.profiles.numbers import Notation, NumberError
from ktui.profiles.readers import lookalikes
from ktui.profiles.readers.ncu_report import find_ncu

SAMPLES = DATA / "profiles"
TABLES = ("details.csv", "raw.csv", "nsys.csv")
TEXTS = (*TABLES, "details.txt", "nsys-stdout.txt")
NAIVE = "transpose_naive(const float *, float *, int)"
DETAILS = "ID,Kernel Name,Section Name,Metric Name,Metric Unit,Metric Value\n"
CHATTER = """\
{"level": "info", "name": "warming up"}
==PROF== Connected to process 7 (/home/me/k)
ID,name,"size 1,024, 加载完成
"""


def sample(name):
    return (SAMPLES / name).read_text()


def table(rows, delimiter=","):
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return output.getvalue()


def rows_of(name):
    return list(csv.reader(io.StringIO(sample(name))))


def kernel_event(name="k", dur=1.5, **args):
    return {"ph": "X", "cat": "kernel", "name": name, "dur": dur, "args": args}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads content from a file whose name says nothing."""
    path = tmp_path_factory.mktemp("profiles") / "file"

    def read(content, progress=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_profile(path, progress)

    return read


@pytest.mark.parametrize(
    ("name", "kind", "launches", "total_us", "longest"),
    [
        ("details.csv", Format.NCU_DETAILS, 2, 415.68, NAIVE),
        ("details.txt", Format.NCU_TEXT, 2, 415.68, NAIVE),
        ("raw.csv", Format.NCU_RAW, 3, 490.336, NAIVE),
        ("nsys.csv", Format.NSYS, 1203, 3000.3, "void scale<float, (int)4>(T1 *, int)"),
        ("nsys-stdout.txt", Format.NSYS, 1203, 3000.3, "void scale<float, (int)4>(T1 *, int)"),
        ("trace.json", Format.TORCH, 6, 192.576, "void (anonymous namespace)::softmax_warp"),
    ],
)
def test_each_format_is_told_by_content(read, name, kind, launches, total_us, longest):
    profile = read(sample(name))
    assert (profile.format, profile.launches, profile.total_us) == (kind, launches, total_us)
    assert profile.kernels[0].name.startswith(longest)
    assert profile.notes == ()


def test_labels_and_rules_give_the_raw_pages_counters(read):
    raw, details, text = (read(sample(name)) for name in ("raw.csv", "details.csv", "details.txt"))
    assert raw.device == "NVIDIA H100 80GB HBM3"
    for truth, shown, printed in zip(raw.kernels, details.kernels, text.kernels, strict=False):
        assert (shown.grid, shown.block) == ((128, 128, 1), (32, 32, 1))
        assert printed.counters == shown.counters
        assert len(shown.counters) > 55
        for id_, value in shown.counters.items():
            assert value == pytest.approx(truth.counters[id_], rel=0.005, abs=0.005), id_
    naive, tiled = (kernel.counters for kernel in details.kernels)
    assert naive[DURATION] == 287_620
    assert naive["dram__bytes.sum.per_second"] == 427.65e9
    assert naive["gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"] == 86.66
    assert naive["derived__memory_l2_theoretical_sectors_global_excessive"] == 14_680_064
    assert naive["smsp__average_warps_issue_stalled_drain_per_issue_active.ratio"] == 178.5
    assert tiled["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"] == 16_341_827
    assert "UncoalescedSharedAccess" in [advice.rule for advice in details.kernels[1].advice]


@pytest.mark.parametrize("name", [*TEXTS, "trace.json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "gbk"])
def test_encodings_gzip_and_program_output_change_nothing(read, name, encoding):
    clean = sample(name).replace("transpose_naive", "转置算子").replace("reduce", "归约算子")
    chatter = CHATTER if name in TEXTS else ""
    saved = (chatter + clean).replace("\n", "\r\n").encode(encoding)
    assert read(saved) == read(gzip.compress(saved)) == read(clean)


def test_an_encoding_may_show_only_far_into_the_file(read):
    text = "waiting\n" * 40_000 + DETAILS + "0,转置算子,,Duration,us,2.5\n"
    assert read(text.encode("gbk")).kernels[0].name == "转置算子"


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    ("delimiter", "group", "mark"), [(";", ".", ","), (",", "\u202f", ","), ("\t", "'", ".")]
)
def test_a_spreadsheet_in_any_locale_changes_nothing(read, name, delimiter, group, mark):
    def saved(cell):
        if not re.fullmatch(r"[\d,]+(\.\d+)?", cell):
            return cell
        plain = f"{float(cell.replace(',', '')):,f}".rstrip("0").rstrip(".")
        return plain.translate(str.maketrans({",": group, ".": mark}))

    header, *rows = rows_of(name)
    body = [[*map(saved, row), *[""] * (len(header) - len(row))] for row in rows]
    resaved = table([["Results"], header, *body, [""] * len(header)], delimiter)
    assert read(resaved) == read(sample(name))


@pytest.mark.parametrize(
    ("unit", "value", "total_us"),
    [
        ("nsecond", "9,589,248", 9589.248),
        ("ns", "24,30,464", 2430.464),
        ("ns", "84.480", 84.48),
        ("ns", "8,192", 8.192),
        ("ns", "84 480", 84.48),
        ("ns", "٨٤٬٤٨٠", 84.48),
        ("usecond", "84,48", 84.48),
        ("us", "８４．４８", 84.48),
        ("ms", "1.5E-02", 15),
        ("second", "2", 2e6),
        ("us", "0", 0),
        ("us", "n/a", None),
        ("nsecond", "(!) nan", None),
        ("us", "", None),
    ],
)
def test_a_duration_alone(read, unit, value, total_us):
    profile = read(f'{DETAILS}0,k,,Duration,{unit},"{value}"\n')
    assert (profile.launches, profile.total_us) == (1, total_us)


def test_other_values_settle_an_ambiguous_one(read):
    lone = f'{DETAILS}0,k,,Duration,us,"1,250"\n'
    with pytest.raises(InputError, match=r"file:2: “1,250” may be 1\.25 or 1250"):
        read(lone)
    assert read(lone + '0,k,,L2 Hit Rate,%,"52,4"\n').total_us == 1.25
    assert read(lone + "0,k,,L2 Hit Rate,%,52.4\n").total_us == 1250


@given(st.integers(0, 10**13), st.sampled_from([",.", ".,", " ,", "\u00a0,", "’."]))
def test_any_number_survives_any_locale(cents, signs):
    text = f"{cents // 100:,}.{cents % 100:02}".translate(str.maketrans(",.", signs))
    assert Notation.of([text]).read(text) == cents / 100


@pytest.mark.parametrize("text", ["127.0.0.1", "(256, 1, 1)", "1,23,4", "No-CC"])
def test_what_only_looks_like_a_number_is_no_evidence(text):
    assert Notation.of([text]).decimal_mark is None
    with pytest.raises(NumberError):
        Notation(".").read(text)


@pytest.mark.parametrize(
    ("unit", "scale"),
    [("Kbyte/block", 1e3), ("Tbyte/second", 1e12), ("cycle/nsecond", 1e9), ("%/Kbyte", 1e-3)],
)
def test_units(unit, scale):
    assert scale_of(unit) == scale


@pytest.mark.parametrize(
    ("label", "heading", "start"),
    [
        ("SOL FB", "", "gpu__dram_throughput."),
        ("SM [%]", "", "sm__throughput."),
        ("SM Busy (sm__instruction_throughput.avg)", "", "sm__instruction_throughput."),
        ("Stall LG Throttle", "Warp State (All Cycles)", "smsp__average_warps_issue_stalled_lg_"),
        ("Tensor (All)", "Pipe Utilization (% of active cycles)", "sm__pipe_tensor_cycles_"),
    ],
)
def test_old_labels_and_those_of_body_tables(label, heading, start):
    assert metric_id(label, "%", heading).startswith(start)


def test_what_is_unclear_gives_no_counter():
    assert metric_id("stall_long_sb", "", "Sampling Data (All)") is None
    assert figures_in("Each warp spends 9.5 cycles being stalled for a new reason.") == {}
    assert metric_id("FMA", "%", "Pipe Utilization (% of peak instructions executed)") is None


def test_launches_are_summed_by_kernel_and_the_longest_speaks_for_them(read):
    rows = [
        "0,a,,Duration,us,5",
        "1,a,,Duration,ms,1",
        "2,b,,L2 Hit Rate,%,0",
        "0,a,,L2 Hit Rate,%,10",
        "1,a,,L2 Hit Rate,%,20",
    ]
    one_run = DETAILS + "\n".join(rows) + "\n"
    profile = read(one_run)
    assert [(k.name, k.launches, k.total_us) for k in profile.kernels] == [
        ("a", 2, 1005),
        ("b", 1, None),
    ]
    assert [k.counters["lts__t_sector_hit_rate.pct"] for k in profile.kernels] == [20, 0]
    assert "1 of 3" in profile.notes[0]
    assert read(one_run + "==PROF== Connected\n" + one_run).launches == 6


def test_a_summary_stands_for_all_its_invocations(read):
    as_csv = """\
Kernel Name,Block Size,Grid Size,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average
k,"(32, 1, 1)","(8, 1, 1)","1,000",gpu__time_duration.sum,nsecond,900.00,"3,000.00","2,500.50"
"""
    as_text = """\
  k (8, 1, 1)x(32, 1, 1), Device 0, CC 9.0, Invocations 1000
    Section: GPU Speed Of Light Throughput
    ----------- ----------- ------- -------- --------
    Metric Name Metric Unit Minimum  Maximum  Average
    ----------- ----------- ------- -------- --------
    Duration             ns  900.00 3,000.00 2,500.50
"""
    for profile in map(read, (as_csv, as_text)):
        assert (profile.launches, profile.total_us) == (1000, 2500.5)
        assert profile.kernels[0].grid == (8, 1, 1)
    assert read(as_csv).format is Format.NCU_SUMMARY


def test_the_gui_exports_either_way_round(read):
    rows = [
        ["ID", "0", "1"],
        ["Function Name", "scale", "scale"],
        ["Demangled Name", "scale(float..", "scale(float.."],
        ["Device Name", "NVIDIA H100", "NVIDIA H100"],
        ["Grid Size", "   64,   64,    1", "  128,    1,    1"],
        ["Block Size [block]", "  256,    1,    1", "  256,    1,    1"],
        ["gpu__time_duration.sum [us]", "741.86", "8.14"],
        ["derived__avg_thread_executed [thread]", "27,770 {929}", "1 {929}"],
        ["launch__tpc_count", "{2040}", "{2040}"],
    ]
    profile = read(table(rows))
    assert profile == read(table(zip(*rows, strict=True)))
    assert (profile.format, profile.device) == (Format.NCU_GUI, "NVIDIA H100")
    (kernel,) = profile.kernels
    assert (kernel.name, kernel.launches, kernel.total_us) == ("scale", 2, 750)
    assert kernel.counters == {
        DURATION: 741_860,
        "derived__avg_thread_executed": 27_770,
        "launch__grid_size": 4096,
        "launch__block_size": 256,
    }


def test_old_and_pasted_text(read):
    old = """\
  scale(float*), 2021-Jul-13 17:53:32, Context 1, Stream 7
    Section: GPU Speed Of Light
    -------------------- --------------- ----------
    Duration                     usecond       3,50
    Waves Per SM                               0,40
    l1tex__t_sector_hit_               %      12,50
    rate.pct
    dram__bytes.sum                 byte  1 234 567
                                                890
    -------------------- --------------- ----------
    WRN   This grid is too small
          to fill the device.
"""
    (kernel,) = read(old).kernels
    assert kernel.name == "scale(float*)"
    assert kernel.counters == {
        DURATION: 3500,
        "launch__waves_per_multiprocessor": 0.4,
        "l1tex__t_sector_hit_rate.pct": 12.5,
        "dram__bytes.sum": 1_234_567_890,
    }
    assert kernel.advice[0].text == "This grid is too small to fill the device."
    pasted = re.sub(" {2,}", "  ", sample("details.txt")).replace(") (128,", ")\n  (128,")
    assert read(pasted) == read(sample("details.txt"))


def test_a_failed_launch_has_no_figures_and_says_why(read):
    profile = read("""\
==ERROR== LaunchFailed
  k() (0, 0, 0)x(0, 0, 0), Context 1, Stream 7
    ----------- ----------- ------------
    Duration        nsecond      (!) nan
""")
    assert (profile.launches, profile.total_us) == (1, None)
    assert (profile.kernels[0].grid, profile.kernels[0].counters) == (None, {})
    assert "ncu said: LaunchFailed" in profile.notes


@pytest.mark.parametrize(
    "text",
    [
        "Time(%),Total Time,Instances,Average,Minimum,Maximum,Name\n100.0,2500,2,1250.0,1,9,k\n",
        "Time (%),Total Time (ms),Instances,Avg (ms),Name\n100.0,0.0025,2,0.00125,k\n",
        "Time\tTotal Time\tInstances\tAvg\tName\n100.0%\t2.500 μs\t2\t1.250 μs\tk\n",
        "| Time (%) | Total Time (ns) | Instances | Name |\n+---+\n| 100.0 | 2,500 | 2 | k |\n",
    ],
)
def test_other_nsys_layouts(read, text):
    profile = read(text)
    assert (profile.launches, profile.total_us, profile.kernels[0].name) == (2, 2.5, "k")


def test_only_the_first_nsys_summary_of_kernels_counts(read):
    kernels = sample("nsys.csv")
    calls = kernels.replace("Instances", "Num Calls")
    assert read(calls + kernels + calls) == read(kernels)
    twice = read(f"{kernels}\nProcessing [b.sqlite]...\n{kernels}")
    assert (twice.launches, len(twice.notes)) == (1203, 1)


def test_a_trace_gives_launch_figures_under_ncus_ids(read):
    profile = read(sample("trace.json"))
    matmul = profile.kernels[1]
    assert profile.device == "NVIDIA H100 80GB HBM3"
    assert (matmul.launches, matmul.grid, matmul.block) == (3, (2, 64, 1), (384, 1, 1))
    assert matmul.counters["launch__registers_per_thread"] == 168
    assert matmul.counters["launch__shared_mem_per_block"] == 213_188
    assert matmul.counters["launch__sm_count"] == 132
    assert not any("warps_active" in id_ for id_ in matmul.counters)


@pytest.mark.parametrize("end", ["]", ",\n", ""])
def test_a_bare_list_without_nvidias_arguments(read, end):
    events = [
        {"ph": "M", "name": "process_name"},
        {**kernel_event(), "cat": "Kernel"},
        {**kernel_event(), "cat": "gpu_memcpy"},
        kernel_event(dur=float("nan")),
    ]
    (kernel,) = read(json.dumps(events)[:-1] + end).kernels
    assert (kernel.launches, kernel.total_us, kernel.grid, kernel.counters) == (2, 1.5, None, {})


@pytest.mark.parametrize("size", [3, 64, 1000])
def test_where_the_stream_is_cut_changes_nothing(read, monkeypatch, size):
    whole = {name: read(sample(name)) for name in ("trace.json", "nsys-stdout.txt")}
    monkeypatch.setattr(opening, "_CHUNK_BYTES", size * 2)
    for name, profile in whole.items():
        assert read(sample(name).replace("\n", "\r\n").encode("utf-16")) == profile


def test_damage_to_a_trace_is_forgiven_only_away_from_its_kernels(read):
    trace = sample("trace.json")
    forgiven = read(trace.replace("aten::matmul", 'C:\\Users\\"me"'))
    assert (forgiven.total_us, len(forgiven.notes)) == (192.576, 1)
    for damaged in (trace.replace("nvjet", '"nvjet'), trace[:-900], trace[: trace.rindex("]")]):
        with pytest.raises(InputError, match=r"file:\d+: the JSON is damaged"):
            read(damaged)


def test_names_cannot_steer_the_terminal(read):
    trace = {"traceEvents": [kernel_event("a\x1b[2J\nb\ud800"), kernel_event("a b")]}
    assert [(k.name, k.launches) for k in read(json.dumps(trace)).kernels] == [("a b", 2)]


def tar_archive():
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:gz") as archive:
        archive.add(SAMPLES / "raw.csv", "raw.csv")
    return output.getvalue()


REFUSED = {
    "is empty": "\n\n",
    "not a profile": '{"nodes": [1, 2]}',
    "not a text file": b"\x7fELF" + bytes(200),
    "workbook": b"PK\x03\x04",
    "SQLite": b"SQLite format 3\0",
    "is an Nsight Systems report. Export": b"NVIDIA Tegra Profiler Report 2025",
    "Unpack it first": b"\x28\xb5\x2f\xfd",
    "tar archive": tar_archive(),
    "unfinished gzip": gzip.compress(sample("raw.csv").encode())[:-99],
    "source page": '"Kernel Name","k",\n"Address","Source","# Samples"\n',
    "nvprof": "==12== NVPROF is profiling process 12\n",
    "printed table": "Name  Self CPU %  Self CPU  CPU total %\n",
    "another Ascend table": "OP Type,Core Type,Count,Total Time(us)\n",
    "without a summary of kernels": sample("nsys.csv").replace("Instances", "Num Calls"),
    "without GPU kernels": '{"traceEvents": [{"ph": "X", "cat": "cpu_op", "dur": 1}]}',
    "ncu said: ERR_NVGPUCTRPERM": "==ERROR== ERR_NVGPUCTRPERM - The user lacks permission\n",
    "no kernels under it": DETAILS,
    "file:2: the file ends in the middle": f'{DETAILS}0,k,,Duration,us,"28',
    "file:2: “soon” is not a number": f"{DETAILS}0,k,,Duration,us,soon\n",
    "file:2: the duration has no known unit": "ID,Function Name,Duration\n0,k,2.5\n",
    "file:3: this row does not match": sample("nsys.csv")[:-20],
    "file:3: “” is not a number of launches": sample("nsys.csv").replace(",3,", ",,"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause])


def test_what_is_not_a_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("pipe", "not a plain file"), ("absent", "No such file")):
        with pytest.raises(InputError, match=cause):
            read_profile(tmp_path / name)


def test_limits_hold_before_the_work_is_done(read, monkeypatch):
    monkeypatch.setattr(opening, "SIZE_LIMIT_MB", 2)
    monkeypatch.setattr(opening, "RECORD_LIMIT_MB", 1)
    monkeypatch.setattr(lookalikes, "HEADER_WITHIN_LINES", 100)
    large = (DETAILS + "0,k,,Duration,us,1\n" * 400_000).encode()
    steps = []
    for content in (large, gzip.compress(large, 1)):
        with pytest.raises(InputError, match="more than 2 MB"):
            read(content, lambda done, total: steps.append(done))
    assert len(steps) < 6
    for start in ("", '{"traceEvents": ["'):
        with pytest.raises(InputError, match="a line or an event of more than 1 MB"):
            read(start + "x" * (7 << 18))
    with pytest.raises(InputError, match="no profile in its first 100 lines"):
        read("waiting\n" * 100 + sample("raw.csv"))


def test_progress_runs_to_the_files_size(read):
    trace = json.dumps({"traceEvents": [kernel_event()] * 20_000}, indent=1)
    steps = []
    assert read(trace, lambda *step: steps.append(step)).total_us == 30_000
    assert len(steps) > 3
    assert steps == sorted(steps)
    assert steps[-1] == (len(trace), len(trace))


@settings(max_examples=300)
@given(st.sampled_from([*TEXTS, "trace.json"]), st.data())
def test_a_mangled_file_is_read_or_refused(read, name, data):
    text = sample(name)[:7000]
    for _ in range(3):
        at = data.draw(st.integers(0, len(text)))
        noise = data.draw(st.sampled_from([*'",\n\0[]{}-', "", "9" * 400, "1e999", "ID", "²"]))
        text = text[:at] + noise + text[at + data.draw(st.integers(0, 30)) :]
    try:
        profile = read(text)
    except InputError as error:
        assert "file" in str(error)
    else:
        assert profile.launches == sum(kernel.launches for kernel in profile.kernels) > 0


def test_ascend_tables_and_folders_go_to_their_reader(tmp_path):
    path = tmp_path / "kernel_details.csv"
    path.write_text("Name,Type,Accelerator Core,Duration(us)\nmm,MatMul,AI_CORE,2.5\n")
    assert read_profile(tmp_path) == read_profile(path)
    assert (read_profile(path).format, read_profile(path).total_us) == (Format.ASCEND_DETAILS, 2.5)


def test_a_report_is_exported_by_ncu(read, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(InputError, match="ncu is not installed"):
        read(b"NVR\0good")
    ncu = tmp_path / "ncu"
    ncu.write_text(f"""#!{sys.executable}
import os, sys
is_plain = open(sys.argv[2], "rb").read(4) == b"NVR\\0"
assert os.environ["LC_ALL"] == "C" and sys.argv[2].endswith(".ncu-rep" if is_plain else ".ncu-repz")
assert sys.argv[3:] == ["--csv", "--page", "raw", "--print-units", "base"]
if b"good" not in open(sys.argv[2], "rb").read():
    print("==ERROR== Failed to load report file")
    sys.exit(1)
print(open({str(SAMPLES / "raw.csv")!r}).read())
""")
    ncu.chmod(0o755)
    assert read(b"NVR\0good") == replace(read(sample("raw.csv")), format=Format.NCU_REPORT)
    with pytest.raises(InputError, match=r"could not read .*file: Failed to load"):
        read(b"NVR\0bad")
    assert read(b"\x28\xb5\x2f\xfdgood") == read(b"NVR\0good")
    with pytest.raises(InputError, match=r"Failed to load.*Not a report, or an older ncu"):
        read(b"\x28\xb5\x2f\xfdbad")


def row_label(name):
    return {"args": {"name": name}, "ph": "M", "pid": 2, "name": "process_name", "sort_index": 0}


@pytest.mark.parametrize(
    "text",
    [
        '{"rocprofiler-sdk-tool": [{"metadata": {"pid": 7}, "agents": [',
        json.dumps({"traceEvents": [{}, row_label("CPU HIP API"), {"ph": "X", "dur": "5"}]}),
        json.dumps({"traceEvents": [{}, row_label("COPY"), row_label("GPU0")]})[:-2],
        json.dumps({"traceEvents": [row_label("HIPBLITKERNELS"), {"ph": "X", "cat": "GPU"}]}),
    ],
)
def test_rocprofs_json_is_refused_by_name(read, text):
    with pytest.raises(InputError, match="is from rocprof"):
        read(text)


def test_ncu_is_said_to_serialise_streams(read):
    header = "ID,Kernel Name,Stream,Metric Name,Metric Unit,Metric Value\n0,a,7,Duration,us,2\n"
    assert read(f"{header}1,b,7,Duration,us,2\n").notes == ()
    assert "one at a time" in read(f"{header}1,b,9,Duration,us,2\n").notes[0]


@pytest.mark.skipif(not find_ncu(), reason="ncu is not installed")
def test_the_real_ncu_names_what_is_wrong_with_a_report(read):
    with pytest.raises(InputError, match=r"ncu could not read .*report"):
        read(b"NVR\0" + bytes(range(200)))
