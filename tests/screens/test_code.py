"""The code screen and its diff, on runs and profiles from an H100, with no GPU or tool at hand."""

import re

import pytest
import sampled
from driving import driving
from published import docgen, shown

from ktui import api
from ktui.api.code import NotLaunched, code_of
from ktui.language import Language
from ktui.loop.measure import devices
from ktui.loop.state import KernelState


@pytest.fixture(scope="module")
def _template(tmp_path_factory):
    return sampled.unpack(tmp_path_factory.mktemp("sampled"))


@pytest.fixture
def planted(shop, _template, monkeypatch):
    shop.copy_from(_template)
    card = state_of(shop, sampled.EDITED).runs[0].environment
    monkeypatch.setattr(devices, "probe", lambda python: card)
    return shop


def state_of(shop, name):
    return KernelState.of(api.open_project(shop.root).kernel(name))


def memory_of(shop, name):
    return state_of(shop, name).memory


def under_cursor(app):
    return [row for row in app.text.splitlines() if row.startswith("│▸")]


@pytest.mark.parametrize("language", sampled.FILES)
@pytest.mark.parametrize("fault", sampled.FAULTS)
def test_the_hottest_line_is_the_planted_one(_template, language, fault):
    (kernel,) = _template.json("code", f"{language}-{fault}")["kernels"]
    hottest = kernel["lines"][0]
    assert _template.read(hottest["file"]).split("\n")[hottest["line"] - 1].endswith("planted")
    assert 0.9 < sum(line["share"] for line in kernel["lines"]) < 1.01


async def test_from_a_finding_to_its_line_its_instructions_the_editor_and_a_hypothesis(
    planted, monkeypatch, tmp_path
):
    editor = tmp_path / "vi"
    editor.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/opened\n')
    editor.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(editor))
    async with driving(planted.root, (80, 24), "cuda-uncoalesced") as app:
        await app.opens("EvidenceScreen", "v")
        assert "At faults.cu:11." in app.text
        await app.opens("CodeScreen", "i")
        source, instruction = under_cursor(app)
        assert "global memory" in source and "8x 11" in source and "LDG.E" in instruction
        assert "waits for 11" in app.text or "←11" in app.text
        await app.press("tab")
        assert "LDG.E  Load from global memory" in app.text
        await app.press("s")
        assert "PTX of line 11" in app.text
        await app.press("tab", "n")
        assert "PTX of line 11" not in app.text
        await app.press("N", "m")
        (bottleneck,) = memory_of(planted, "cuda-uncoalesced").bottlenecks
        fields = dict(bottleneck.fields)
        assert fields["Line of code"].startswith("faults.cu:11 float far = y[")
        assert fields["Target metric"] == "excess_sectors @ gather_kernel"
        await app.opens("HypothesisForm", "h")
        assert "faults.cu:11: global memory" in app.text
        await app.opens("CodeScreen", "escape")
        planted.write("faults.cu", "// One more line.\n" + planted.read("faults.cu"))
        await app.press("o")
        assert (tmp_path / "opened").read_text() == f"+12 {planted.root}/faults.cu\n"
        await app.sees("outdated")


async def test_what_an_edit_did_is_on_the_run_in_the_form_the_log_and_the_documents(planted):
    sampled.edit(planted)
    shown_code = planted.json("code", sampled.EDITED, "--diff")
    (summary,) = shown_code["summary"]
    assert shown_code["same_code"] is False and "of 128 bits" in summary
    start = summary[:30]
    assert (
        f"Machine code  {start}" in planted.ktui("watch", sampled.EDITED, shown_code["run"]).stdout
    )
    planted.json("propose", sampled.EDITED, "Wider", "--evidence", shown_code["run"], "--expect=5")
    async with driving(planted.root, (160, 50), sampled.EDITED) as app:
        await app.opens("HistoryScreen", "r")
        await app.opens("RunScreen", "enter")
        await app.sees(f"Machine code  {start}")
        await app.opens("DecisionForm", "d")
        assert start in app.text
        await app.opens("CodeDiffScreen", "ctrl+o")
        assert "+ LDG.E.128" in app.text
        await app.press("s", "s")
        assert "TTGIR" in app.text and "+ #blocked" in app.text
    planted.json("decide", sampled.EDITED, "keep", "--reason", "It is wider.")
    decision = memory_of(planted, sampled.EDITED).decisions[0]
    assert dict(decision.fields)["Machine code"] == summary
    docgen(planted, sampled.EDITED, Language.ZH)
    (page,) = planted.root.glob(f"docs/*/{sampled.EDITED}*.md")
    assert "条 128 位" in shown(page)

    # A clone has the code that the decision cites.
    planted.git("clean", "-fdX")
    assert planted.json("code", sampled.EDITED, "--diff", "--from", decision.id)["diff"]


def test_a_damaged_or_missing_listing_is_named(planted):
    folder = planted.root / "kernel-memory/triton-spill/runs/code/cited"
    listing = next(path for path in folder.iterdir() if not path.name.startswith("P"))
    listing.write_bytes(listing.read_bytes()[:100])
    assert listing.name in planted.json("code", "triton-spill", "--from=P1", status=2)["error"]
    listing.unlink()
    assert "no machine code" in planted.json("code", "triton-spill", "--from=P1", status=1)["error"]


async def test_no_diff_is_shown_for_what_no_benchmark_compared(planted, monkeypatch):
    monkeypatch.setattr("ktui.cli.code.can_run_on_a_gpu", lambda kernel: False)
    assert planted.json("code", "triton-spill")["kernels"]
    assert "No benchmark" in planted.json("code", "triton-spill", "--diff", status=1)["error"]

    sampled.edit(planted)
    earlier = planted.json("code", sampled.EDITED, "--diff")["run"]
    planted.commit()
    planted.json("propose", sampled.EDITED, "Prefetch", "--evidence", earlier, "--expect=5")
    planted.json("decide", sampled.EDITED, "shelve", "--reason=No time", "--reconsider-if=Later")
    refusal = planted.json("code", sampled.EDITED, "--from=D1", "--diff", status=1)
    assert "No stored run measured the edit" in refusal["error"]
    # The entry names its evidence, which is a run of the earlier edit.
    async with driving(planted.root, (80, 24), sampled.EDITED) as app:
        await app.opens("Notice", "4", "I")
        assert "No stored run measured the edit" in app.text


def test_a_run_from_before_listings_were_kept_asks_for_another(planted):
    sampled.edit(planted)
    record = state_of(planted, sampled.EDITED).folders[-1].record
    record.write_text(re.sub(r',"listing":"\w+"', "", record.read_text()))
    with pytest.raises(NotLaunched):
        code_of(state_of(planted, sampled.EDITED).kernel)
