"""However a keep or a discard is cut short, the next start finishes or undoes it."""

import errno
import itertools
import json
import os
import random
import re
import signal
import time
from pathlib import Path

import pytest
from driving import driving
from interrupting import Trial, exit_code, killing_before, wait_until
from projects import until
from stored_projects import unpack

from ktui.errors import InputError, Refusal
from ktui.loop.decide.decision import decide
from ktui.loop.edits.journal import RecoveryState, recover
from ktui.loop.edits.steps import journal_path
from ktui.memory import store
from ktui.model.memory import Outcome

pytestmark = pytest.mark.recorded

KEEP, DISCARD = Outcome.KEEP, Outcome.DISCARD
either = pytest.mark.parametrize("outcome", [KEEP, DISCARD])


def kill_before(trial, word):
    """Before the git command, or the replacement of the file, with this name."""

    def matches(event, arguments):
        if event == "subprocess.Popen":
            return word in arguments[1]
        return event == "os.rename" and str(arguments[1]).endswith(word)

    assert exit_code(trial.fork(killing_before(0, matches))) == -signal.SIGKILL


def hook(shop, name, script):
    shop.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


@either
def test_a_kill_before_each_write_leaves_all_or_nothing(tmp_path, outcome):
    made, trial = [], None
    for step in itertools.count():
        # A decision that was undone can be made again in the same project.
        if trial is None or made[-1]:
            trial = Trial(unpack(tmp_path / str(step)), outcome)
        if exit_code(trial.fork(killing_before(step))) == 0:
            break
        recovery = recover(trial.kernel, 30)
        made.append(trial.judge())
        assert (recovery is not None and recovery.state is RecoveryState.FINISHED) == made[-1]
    assert made == sorted(made) and made.count(True) >= 2 and made.count(False) >= 3


@either
def test_kills_at_random_moments_leave_all_or_nothing(tmp_path, outcome):
    chance = random.Random(8)
    for number in range(2):
        trial = Trial(unpack(tmp_path / str(number)), outcome)
        child = trial.fork()
        wait_until(child, journal_path(trial.kernel).exists)
        time.sleep(chance.uniform(0, 0.06))
        (os.kill, os.killpg)[number](child, signal.SIGKILL)
        exit_code(child)
        trial.edit_by_hand()
        recover(trial.kernel, 30)
        trial.judge()


@pytest.mark.parametrize(
    ("outcome", "name", "is_made"),
    [
        (KEEP, "decisions.ledger", False),
        (DISCARD, "memory.md", False),
        (DISCARD, "kernel.py", False),
        (DISCARD, "effect.json", True),
    ],
)
def test_a_disk_that_fills_up_loses_nothing(measured, monkeypatch, outcome, name, is_made):
    trial, fsync, full = Trial(measured, outcome), os.fsync, []

    def failing(descriptor):
        if full or name in os.readlink(f"/proc/self/fd/{descriptor}"):  # noqa: PTH115
            full.append(True)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing)
        with pytest.raises(InputError, match="No space left on device"):
            trial.decide()
        still_full = recover(trial.kernel)
        assert still_full is None or "No space left" in still_full.text
    recover(trial.kernel)
    assert trial.judge() == is_made


def test_git_finishes_a_killed_keeps_commit_before_anybody_goes_on(measured, tmp_path):
    trial = Trial(measured, KEEP)
    os.mkfifo(gate := tmp_path / "gate")
    hook(measured, "pre-commit", f"touch {tmp_path}/reached; cat {gate}")
    child = trial.fork()
    until((tmp_path / "reached").exists)
    os.kill(child, signal.SIGKILL)
    exit_code(child)
    assert recover(trial.kernel).state is RecoveryState.UNDER_WAY
    gate.write_text("")
    with pytest.raises(Refusal, match=r"is now finished\. Nothing else was done"):
        trial.decide()
    assert trial.judge()


def test_a_daemon_that_a_hook_starts_does_not_keep_the_lock(measured, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    hook(measured, "post-commit", f"cat {gate} >/dev/null 2>&1 &")
    decide(measured.kernel, KEEP, "faster")
    try:
        with store.locked(measured.kernel.memory_path, patience_s=0):
            assert measured.memory.hypothesis is None
    finally:
        gate.write_text("")


def test_a_source_edited_since_the_kill_is_left_alone_and_any_command_says_so(measured):
    edit = measured.read("kernel.py")
    kill_before(Trial(measured, DISCARD), "memory.md")
    measured.write("kernel.py", "# typed since\n")
    said = measured.ktui("status").stderr
    assert "(discard) was interrupted, and has been undone" in said
    assert "kernel.py has been edited since" in said
    assert measured.read("kernel.py") == "# typed since\n"
    assert (measured.root / "new.py").exists()
    copies = Path(re.search(r"held before is in (.*)\.", said)[1])
    assert (copies / "kernel.py").read_text() == edit


def test_recovery_writes_no_edit_onto_another_commit(measured):
    kill_before(Trial(measured, DISCARD), "memory.md")
    restored = measured.read("kernel.py")
    measured.git("commit", "--quiet", "-m", "moved on", "other.py")
    assert "held before is in" in recover(measured.kernel).text
    assert measured.read("kernel.py") == restored


def test_a_discard_that_0_1_0_had_logged_but_not_carried_out_is_finished(measured):
    edit, baseline = measured.read("kernel.py"), measured.memory.hypothesis.baseline_commit
    ids = {name: measured.git("hash-object", "-w", name) for name in ("kernel.py", "new.py")}
    step = {
        "format": 1,
        "decision": measured.memory.decisions[1].id,
        "outcome": "discard",
        "start": baseline,
        "sources": {name: f"100644 {blob}" for name, blob in ids.items()},
    }
    measured.write(journal_path(measured.kernel), json.dumps(step))
    assert recover(measured.kernel).state is RecoveryState.FINISHED
    assert measured.git("status", "--short", "--", "*.py") == ""
    (copy,) = measured.root.glob(".git/ktui/overwritten/*/kernel.py")
    assert copy.read_text() == edit


def test_what_was_staged_since_the_kill_stays_staged(measured):
    kill_before(Trial(measured, KEEP), "reset")
    measured.write("new.py", "# staged since\n")
    measured.git("add", "new.py")
    assert recover(measured.kernel).state is RecoveryState.FINISHED
    assert measured.git("diff", "--cached", "--name-only").split() == ["new.py", "other.py"]


def test_an_uncommitted_keep_that_was_annotated_since_is_voided_not_erased(measured):
    hypothesis, path = measured.memory.hypothesis, measured.kernel.memory_path
    kill_before(Trial(measured, KEEP), "commit")
    path.write_text(path.read_text().replace("a reason", "a reason, and my remark"))
    recover(measured.kernel)
    memory = measured.memory
    assert (memory.hypothesis.fields, memory.last_keep.id[:2]) == (hypothesis.fields, "D1")
    assert "my remark" in memory.decisions[-2].reason
    assert memory.decisions[-1].voids == memory.decisions[-2].id


async def test_the_app_recovers_and_says_so(measured):
    trial = Trial(measured, KEEP)
    kill_before(trial, "commit")
    async with driving(measured.root) as app:
        await app.sees("(keep) was interrupted, and has been undone")
    assert not trial.judge()


@pytest.mark.parametrize("commit", ["true", "false"])
def test_a_worktree_has_a_journal_of_its_own(measured, tmp_path, commit):
    measured.configure(f"commit = {commit}")
    measured.commit()
    measured.git("worktree", "add", "--quiet", str(tmp_path / "linked"))
    linked = type(measured)(tmp_path / "linked")
    kill_before(Trial(linked, KEEP), "reset" if commit == "true" else "update-ref")
    assert recover(measured.kernel) is None
    assert recover(linked.kernel).state is (
        RecoveryState.FINISHED if commit == "true" else RecoveryState.UNDONE
    )


def test_a_hook_that_rewrites_the_source_cannot_slip_unmeasured_code_into_a_keep(measured):
    head, memory = measured.git("rev-parse", "HEAD"), measured.kernel.memory_path.read_text()
    hook(measured, "pre-commit", "echo '# formatted' >> new.py; git add new.py")
    with pytest.raises(Refusal, match=r"new\.py changed during the commit.*Benchmark again"):
        decide(measured.kernel, KEEP, "faster")
    assert measured.git("rev-parse", "HEAD") == head
    assert measured.kernel.memory_path.read_text() == memory
    assert measured.read("new.py").endswith("return y\n# formatted\n")


def test_a_hook_may_add_other_files_and_rewrite_the_message(measured):
    hook(measured, "pre-commit", "echo made > generated.txt; git add generated.txt")
    hook(measured, "commit-msg", 'echo mine > "$1"')
    decide(measured.kernel, KEEP, "faster")
    assert (measured.git("status", "--short"), measured.memory.hypothesis) == ("", None)


def test_text_that_was_only_staged_outlives_a_keep(measured):
    edit = measured.read("kernel.py")
    measured.write("kernel.py", "# only staged\n")
    measured.git("add", "kernel.py")
    measured.write("kernel.py", edit)
    ref = measured.json("decide", "scale", "keep", "--reason", "faster")["staged"]
    assert measured.git("show", f"{ref}:kernel.py") == "# only staged"
    assert measured.git("status", "--short") == ""


def test_a_discard_restores_modes_links_and_line_endings(measured):
    root = measured.root
    measured.write(
        "ktui.toml", measured.read("ktui.toml").replace("entry", 'sources = ["data"]\nentry', 1)
    )
    measured.write(".gitattributes", "data/text eol=crlf\n")
    measured.write("data/script", "one\n").chmod(0o755)
    measured.write("data/text", "one\n").chmod(0o640)
    (root / "data/link").symlink_to("script")
    measured.git("add", "data", ".gitattributes")
    measured.git("commit", "--quiet", "-m", "theirs", "--author=A <a@example.invalid>")
    (root / "data/script").unlink()
    measured.write("data/text", "two\n")
    (root / "data/link").unlink()
    (root / "data/link").symlink_to("../spec.py")
    spec = measured.read("spec.py")
    decide(measured.kernel, DISCARD, "slower", "never")
    assert measured.git("diff", "--", "data") == ""
    assert (root / "data/text").read_bytes() == b"one\r\n"
    assert (root / "data/text").stat().st_mode & 0o777 == 0o640
    assert measured.read("spec.py") == spec
