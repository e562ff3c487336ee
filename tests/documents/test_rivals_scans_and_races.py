"""Rivals, scans and races as runs, the memory file, the app and the documents show them."""

import re
from dataclasses import replace

import pytest
from driving import driving
from histories import H100, History
from projects import Workshop
from published import check_published, contents, docgen, shown
from recorded import recording_of
from rich.console import Console

from ktui.api import kernel_status
from ktui.display.run import brief, summary
from ktui.language import Language
from ktui.loop.decide.best import describe_best
from ktui.loop.decide.correcting import void
from ktui.loop.state import KernelState
from ktui.memory.labels import Field
from ktui.model.gate import Fault, Problem
from ktui.model.job import Scan
from ktui.model.race import Race, RacedTime, RaceStage, Variant, VariantStatus
from ktui.model.run import RivalResult, Speedup
from ktui.model.scan import Crossover, CurveKind, crossovers, curves, scan_sentences
from ktui.runs.folder import RunFolder
from ktui.runs.racing.folder import RaceFolder
from ktui.runs.report import report
from ktui.storage import files

PAGE = "docs/kernel-opt/scale.md"
SIZES = (128, 256, 512, 1024, 2048, 4096, 8192)
CROSSING = (0.5, 0.7, 1.005, 1.3, 1.4, 1.2, 0.8)
ODD_NAME = "<b>[a](b)|*x*"


def rival(name, kernel_us, ratio, has_interval=True):
    if ratio is None:
        return RivalResult(name, problem="It raised <Error> | [x]")
    speedup = Speedup(ratio, ratio * 0.99, ratio * 1.01) if has_interval else None
    return RivalResult(name, kernel_us * ratio, speedup)


def with_rivals(case):
    kernel_us = case.candidate.median_us
    return replace(case, rivals=(rival("cuBLAS", kernel_us, 1.25), rival(ODD_NAME, 0, None)))


def scanned(run, ratios=CROSSING, sizes=SIZES, has_interval=True, name="cuBLAS"):
    """The run as a scan, in which a rival takes `ratios` times as long as the kernel."""
    scan, model, cases = Scan("n", sizes), run.timed_cases[0], []
    for size, ratio in zip(sizes, ratios, strict=True):
        kernel_us = 4 + size**1.5 / 900
        case = replace(
            model,
            name=scan.case_name(size),
            candidate=replace(model.candidate, median_us=kernel_us),
            baseline=replace(model.baseline, median_us=kernel_us * model.speedup.geomean),
            reference_us=kernel_us * 3 + 20,
            rivals=(rival(name, kernel_us, ratio, has_interval),),
        )
        cases.append(case)
    return replace(run, scan=scan, cases=tuple(cases))


def raced(kernel, run):
    """Store a race whose winner `run` confirmed."""

    def timed(number, tile, warps, small_us, large_us, status=VariantStatus.BEHIND):
        mean_us = (small_us * large_us) ** 0.5
        cases = {"small": RacedTime(small_us), "large": RacedTime(large_us)}
        time = RacedTime(mean_us, mean_us * 0.99, mean_us * 1.01)
        return Variant(number, {"BK": tile, "warps": warps}, status, time, cases)

    problem = Problem(Fault.COMPILE, f"Out of shared memory: {ODD_NAME}")
    variants = (
        timed(2, 64, 4, 4, 400, VariantStatus.WINNER),
        timed(3, 64, 8, 3.8, 424, VariantStatus.TIED),
        replace(timed(1, 32, 4, 5, 500), is_today=True),
        Variant(4, {"BK": 256, "warps": "a|b"}, VariantStatus.DOES_NOT_FIT, problem=problem),
    )
    folder = RaceFolder.create(kernel.races_folder)
    race = Race(
        id=folder.id,
        kernel=kernel.name,
        started=run.started,
        command="ktui tune scale",
        seed=1,
        source=run.baseline,
        spec=run.spec,
        stage=RaceStage.FINISHED,
        environment=H100,
        space=6,
        cases=("small", "large"),
        variants=variants,
        winner=variants[0],
        case_winners={"small": 3, "large": 2},
        run=run.id,
    )
    files.write_json(folder.record, race)
    return race


def store(kernel, run):
    folder = RunFolder.create(kernel.runs_folder)
    run = replace(run, id=folder.id, hypothesis=None)
    folder.write(run)
    return run


def printed(run, width=80):
    console = Console(width=width)
    with console.capture() as capture:
        console.print(summary(run))
    return capture.get()


class RivalledHistory(History):
    def _case(self, case, us, ratio):
        return with_rivals(super()._case(case, us, ratio))


@pytest.fixture(scope="module")
def _played(tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("rivalled"))
    shop.set_up()
    RivalledHistory(shop).step("Use larger tiles", 2)
    return shop


@pytest.fixture
def kept_run(_played, shop):
    """The run of the one keep, which timed rivals."""
    shop.copy_from(_played)
    return KernelState.of(shop.kernel).runs[-1]


def test_a_crossover_spans_the_sizes_at_which_nobody_clearly_leads():
    run = scanned(recording_of("faster"))
    assert [curve.name for curve in curves(run)] == ["kernel", "baseline", "reference", "cuBLAS"]
    assert crossovers(run) == [
        Crossover("cuBLAS", CurveKind.RIVAL, "n", 256, 1024, kernel_overtakes=True),
        Crossover("cuBLAS", CurveKind.RIVAL, "n", 4096, 8192, kernel_overtakes=False),
    ]
    assert crossovers(recording_of("faster")) == []


@pytest.mark.parametrize(
    ("ratios", "has_interval", "said"),
    [
        ((0.98, 1, 1.02), True, "overtakes cuBLAS between n=1 and n=3"),
        ((0.98, 1, 1.02), False, "Neither the kernel nor cuBLAS"),
        ((1.1, None, 0.9), False, "falls behind cuBLAS between n=1 and n=3"),
        ((0.995, 1.1, 1.1), True, "clearly ahead of cuBLAS at 2 of 3 sizes"),
        ((0.9, 0.9, None), True, "clearly behind cuBLAS at 2 of 3 sizes"),
        ((0.9, 0.9, 0.9), True, "behind cuBLAS at every size"),
    ],
)
def test_a_lead_needs_an_interval_clear_of_one_or_else_the_bar(ratios, has_interval, said):
    run = scanned(recording_of("level"), ratios, (1, 2, 3), has_interval)
    assert CurveKind.BASELINE not in [curve.kind for curve in curves(run)]
    assert said in " ".join(scan_sentences(run))


def test_a_run_shows_its_rivals_and_why_one_has_no_time():
    plain_run = recording_of("faster")
    run = replace(plain_run, cases=tuple(map(with_rivals, plain_run.timed_cases)))
    assert "kernel is" not in printed(plain_run) + report(plain_run)
    assert "1.25x ahead [1.238, 1.262]" in printed(run)
    assert printed(run, width=120).count("It raised <Error> | [x]") == 1
    assert printed(run, width=40).count("kernel is") == 2
    assert "| 1.250x [1.238, 1.262] | ahead |" in report(run)
    assert r"It raised \<Error> \| [x]" in report(run)


def test_a_scan_is_plotted_and_a_partial_run_says_that_it_is_one():
    run = scanned(recording_of("faster"))
    assert "● kernel  ○ baseline  × reference  ▲ cuBLAS" in printed(run)
    for text in (printed(run), report(run)):
        assert "The kernel overtakes cuBLAS between n=256 and n=1024." in text
        assert "backs no decision" in text
    assert "scan of n" in brief(run).plain
    limited = printed(replace(recording_of("level"), only_cases=("small",)))
    assert "only some cases (small)" in limited and "is evidence" not in limited
    for sizes in ((64,), (0,), (0, 1)):
        assert "● kernel" in printed(scanned(recording_of("level"), [1] * len(sizes), sizes))


def test_a_keep_writes_the_rivals_into_the_state_and_voiding_it_clears_them(kept_run, shop):
    line = "Rivals: over cuBLAS: small 1.25x (5.00 us), large 1.25x (500 us)"
    assert f"large 400 us\n- {line}; over " in shop.kernel.memory_path.read_text()
    assert f"- {line}\n" in kernel_status.brief(shop.kernel)
    assert not describe_best("D1", recording_of("faster"))[Field.RIVALS]
    void(shop.kernel, "D1", "A mistake")
    assert "Rivals" not in shop.kernel.memory_path.read_text()


def test_the_document_shows_rivals_the_latest_scan_and_races(kept_run, shop):
    kernel = shop.kernel
    docgen(shop)
    before = contents(shop)
    store(kernel, replace(scanned(kept_run), scan=None, only_cases=("n=128",)))
    docgen(shop)
    assert contents(shop) == before

    store(kernel, scanned(replace(kept_run, candidate=kept_run.baseline), name=ODD_NAME))
    races = [raced(kernel, kept_run)]
    races += [raced(kernel, replace(kept_run, id="R99-aaa")) for _ in range(4)]
    docgen(shop)
    check_published(shop.root)
    page = shown(shop.root / PAGE)
    for said in (
        "cuBLAS\nlarge\n500 us\n400 us\n1.250x [1.238, 1.262]",
        f"The kernel overtakes {ODD_NAME} between n=256 and n=1024.",
        "It is of another version of the source",
        "Winner: BK=64, warps=4\nConfirming run: 2.000x [1.980, 2.020], faster\nDecision: D1, kept",
        "Tied with: BK=64, warps=8",
        f"Source: {races[0].source.source_hash} (not today's version)",
        "BK\n32: +25.0%; 64: best; 256: does not fit",
        "small\nBK=64, warps=8\n3.80 us\n+5.3%",
        f"does not fit\n1\nBK=256, warps=a|b\nOut of shared memory: {ODD_NAME}",
        "the record of R99-aaa is missing",
    ):
        assert said in page
    assert re.findall(r"Race (T\d)", page) == ["T5", "T4", "T3", "T1"]
    assert "\nT2\n" in page.partition("Earlier races")[2]
    assert "&lt;b&gt;" in shop.read("docs/kernel-opt/scale.scan.svg")

    void(kernel, "D1", "A mistake")
    docgen(shop, language=Language.ZH)
    page = shown(shop.root / PAGE)
    assert "变体竞速" in page and "规模扫描" in page and "可调参数" in page
    assert "2.000x" not in page


@pytest.mark.recorded
async def test_the_run_screen_has_room_for_rivals_and_for_a_scan(kept_run, shop):
    scan = store(shop.kernel, scanned(kept_run))
    async with driving(shop.root, size=(80, 24)) as app:
        await app.app.run_action(f"open_run({kept_run.id!r})")
        await app.sees("500 us  1.25x ahead")
        await app.app.run_action(f"open_run({scan.id!r})")
        await app.sees("▲ cuBLAS")
        assert "between n=256 and n=1024" in app.text and "Speed-up" not in app.text
