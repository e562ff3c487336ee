"""A project that came from somebody else: opening it runs nothing, and writes nowhere else."""

import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from driving import driving
from projects import Workshop

from ktui.cli.main import ktui
from ktui.errors import InputError
from ktui.loop.decide.decision import decide
from ktui.loop.edits.patches import patch_text
from ktui.loop.measure.baselines import save_baseline
from ktui.loop.measure.devices import find_device
from ktui.loop.measure.starting import start_check
from ktui.loop.remember import notes
from ktui.loop.setup import init_kernel
from ktui.model.memory import Outcome
from ktui.project.config import load_project
from ktui.runs.following import Follower

FOLDER = "kernel-memory/scale"
READING = [
    ["status"],
    ["brief", "scale"],
    ["recall", "scale", "repeat the work"],
    ["baseline", "show", "scale", "release"],
    ["profile", "list", "scale"],
    ["merge"],
    ["runs"],
    ["watch", "scale", "R2"],
    ["lint", "kernel.py"],
    ["docgen", "scale"],
    ["study", "其他", "--export"],
]


def printed(shop, monkeypatch, *commands):
    monkeypatch.chdir(shop.root)
    results = [CliRunner().invoke(ktui, words, color=True) for words in commands]
    assert [each.exception for each in results] == [None] * len(commands)
    return "".join(each.output for each in results)


async def browse(root, *panes):
    """What the app draws as it opens, on these panes' last rows, and on the decision form."""
    shown = []
    async with driving(root) as app:
        await app.until(lambda: app.app.workbench.view.overview)
        await app.app.workers.wait_for_complete()
        shown.append(app.text)
        for pane in panes:
            await app.press(pane, "end")
            shown.append(app.text)
        await app.opens("DecisionForm", "d")
        return "\n".join([*shown, app.text])


async def test_opening_a_clone_runs_none_of_its_code(measured, tmp_path, monkeypatch):
    mark = tmp_path / "ran"
    script = f'#!/bin/sh\necho "$0" >> {mark}\n'
    for name in ("kernel", "spec", "other", "click", "git", "torch", "msgspec", "sitecustomize"):
        old = measured.read(f"{name}.py") if (measured.root / f"{name}.py").exists() else ""
        measured.write(f"{name}.py", f"open({str(mark)!r}, 'a').write(__name__)\n{old}")
    for name in ("post-index-change", "reference-transaction", "post-checkout", "monitor", "tool"):
        measured.write(f"hooks/{name}", script).chmod(0o755)
    measured.write(".gitattributes", "* diff=tool filter=tool\n")
    measured.write(".gitconfig", '[filter "tool"]\nclean = hooks/tool\n')
    (outside := tmp_path / "program").write_text(script)
    outside.chmod(0o755)
    measured.configure(f'python = "{outside}"\ncuda = {{ nvcc = "{outside}" }}')
    notes.abandon(measured.kernel, "needs the device", "a reason", "", "triton >= 9.0")
    measured.commit()
    clone = Workshop(tmp_path / "clone")
    measured.git("clone", "--quiet", ".", str(clone.root))
    # What a user's own settings may hold, for all repositories.
    clone.git("config", "core.hooksPath", "hooks")
    clone.git("config", "core.fsmonitor", "hooks/monitor")
    clone.git("config", "diff.tool.textconv", "hooks/tool")
    clone.write("kernel.py", clone.read("kernel.py") + "# an edit\n")
    printed(clone, monkeypatch, *READING)
    subprocess.run([sys.executable, "-m", "ktui", "status"], check=True, capture_output=True)
    await browse(clone.root)
    decide(clone.kernel, Outcome.DISCARD, "slower", "never")
    assert not mark.exists()
    Follower(start_check(clone.kernel)).wait()
    assert set(mark.read_text().split()) == {str(outside)}
    with pytest.raises(InputError, match="cannot run kernels"):
        find_device(clone.root, clone.kernel.settings)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("format = 1", 'format = 1\nfolder = "../outside"'),
        ("format = 1", 'format = 1\nfolder = ".git/hooks"'),
        ("format = 1", 'format = 1\nfolder = "link"'),
        ("kernels.scale", 'kernels."../../outside"'),
        ('"kernel.py:', '"/etc/kernel.py:'),
        ('"spec.py"', '"link/spec.py"'),
        ("entry =", 'sources = ["a/../../*"]\nentry ='),
    ],
)
def test_no_name_in_the_config_leads_out_of_the_project(measured, tmp_path, old, new):
    (measured.root / "link").symlink_to(tmp_path)
    measured.write("ktui.toml", measured.read("ktui.toml").replace(old, new, 1))
    with pytest.raises(InputError, match=r"outside the repository|cannot be a name"):
        load_project(measured.root)


def drop(shop):
    decide(shop.kernel, Outcome.DISCARD, "slower", "never")


@pytest.mark.parametrize(
    ("name", "act"),
    [
        ("memory.md", drop),
        (".lock", drop),
        ("decisions.ledger", drop),
        ("patches", drop),
        ("runs", lambda shop: start_check(shop.kernel)),
        ("baselines", lambda shop: save_baseline(shop.kernel, "new", None, update=False)),
    ],
)
def test_no_link_takes_a_write_out_of_the_project(measured, tmp_path, name, act):
    link, outside = measured.root / FOLDER / name, tmp_path / "outside"
    outside.mkdir()
    if link.exists():
        link.rename(outside / name)
    link.symlink_to(outside / name)
    measured.write("kernel-memory/ktui.toml", "")

    def state():
        return {path: path.is_file() and path.read_bytes() for path in outside.rglob("*")}

    before, source = state(), measured.read("kernel.py")
    with pytest.raises(InputError, match="is a link that leads out of the project"):
        act(measured)
    assert (state(), measured.read("kernel.py")) == (before, source)


def test_setting_up_writes_through_no_link(measured, tmp_path):
    (measured.root / "ktui.toml").unlink()
    (measured.root / "kernel-memory/third").mkdir()
    (measured.root / "kernel-memory/third/.gitignore").symlink_to(tmp_path / "outside")
    init_kernel(measured.root, "third", "other.py:scale", "spec.py", None)
    assert not (tmp_path / "outside").exists()


def test_a_patch_or_a_record_cannot_name_a_file_outside(measured, tmp_path):
    memory = f"{FOLDER}/memory.md"
    measured.write(memory, re.sub(r"- Patch: .*", "- Patch: ../../../x", measured.read(memory)))
    with pytest.raises(InputError, match="outside the repository"):
        patch_text(measured.kernel, measured.memory.directions[0])
    os.mkfifo(tmp_path / "endless")
    record = measured.state.folders[0].record
    record.unlink()
    record.symlink_to(tmp_path / "endless")
    assert len(measured.state.runs) == 7


SEQUENCES = "\x1b]0;title\x07\x1b[2J\x9b31m\x1bc\x08\u202e"
# Colours, and the redrawing of a live line.
_KTUIS_OWN = re.compile(r"\x1b\[([\d;]*m|\?25[lh]\r?|1A|2K)")
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.mark.recorded
async def test_no_escape_sequence_in_a_file_reaches_the_terminal(measured, monkeypatch):
    in_json = "".join(f"\\u{ord(each):04x}" for each in SEQUENCES)
    for path in (measured.root / FOLDER).rglob("*"):
        if path.suffix in (".md", ".patch", ".json"):
            marks = in_json if path.suffix == ".json" else f"{SEQUENCES}&#27;[2J&#x9b;"
            words = r"(passes|small|work|module|Constraints|range|CPU|raw)\b"
            path.write_text(re.sub(words, lambda m, s=marks: f"{m[0]}{s}TAIL", path.read_text()))
    measured.write("new.py", f"# {SEQUENCES}TAIL\n")
    monkeypatch.setenv("FORCE_COLOR", "1")
    as_json = [[*words, "--json"] for words in READING]
    for text in (
        printed(measured, monkeypatch, *READING, *as_json),
        await browse(measured.root, "2", "4", "5"),
    ):
        assert "TAIL" in text
        assert [line for line in _KTUIS_OWN.sub("", text).split("\n") if _OBEYED.search(line)] == []


async def test_nor_does_one_that_a_kernel_prints_or_raises(measured, monkeypatch):
    said = ascii(f"{SEQUENCES}TAIL")
    measured.write("kernel.py", f"def scale(x):\n    print({said})\n    raise ValueError({said})\n")
    done = measured.process("check", "scale")
    async with driving(measured.root) as app:
        await app.app.run_action("open_run('R9')")
        await app.sees("TAIL")
        shown = app.text
        await app.opens("Notice", "v")
        for text in (done.stdout + done.stderr, shown, app.text):
            assert "TAIL" in text
            assert _OBEYED.findall(text) == []
