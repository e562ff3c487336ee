"""Taking a decision back, and the bytes that are kept for it."""

import itertools
from unittest import mock

import pytest
from desks import actions, lines

from ktui import api
from ktui.api.decisions import apply_patch
from ktui.errors import Refusal
from ktui.project.git import Git

EDIT = lines((1, 5))


@pytest.fixture(autouse=True)
def _edited(desk):
    desk.begin(kernel=lines())
    desk.open()
    desk.write("kernel.py", EDIT)


def test_undoing_a_discard_brings_back_the_bytes_the_hypothesis_and_its_run(desk):
    desk.write("new.py", "# 新\r\n").chmod(0o700)
    desk.write("kernel.py", "import new\n" + EDIT)
    hypothesis, run = desk.memory.hypothesis, desk.measure()
    decided = desk.discard()
    assert desk.json("undo", "scale", "--dry-run")["id"] is None
    assert desk.read("kernel.py") == lines()
    undone = desk.json("undo", "scale")
    assert [each["path"] for each in undone["files"]] == ["kernel.py", "new.py"]
    new = desk.root / "new.py"
    assert (new.read_bytes(), new.stat().st_mode & 0o777) == ("# 新\r\n".encode(), 0o700)
    memory = desk.memory
    assert (memory.voided, memory.standing_directions) == ({decided.id}, ())
    assert dict(memory.hypothesis.fields) == dict(hypothesis.fields)
    assert api.decide(desk.kernel, "keep").run == run.id


@pytest.mark.parametrize("commit", ["true", "false"])
def test_undoing_a_keep_leaves_its_change_uncommitted_and_no_best_version(desk, commit):
    desk.configure(f"commit = {commit}")
    desk.keep()
    kept = desk.git("rev-parse", "HEAD")
    assert actions(api.undo(desk.kernel)) == {"kernel.py": "uncommit"}
    assert (desk.at_head("kernel.py"), desk.read("kernel.py")) == (lines(), EDIT)
    assert kept in desk.git("rev-list", "HEAD")
    assert (desk.memory.last_keep, desk.memory.state.fields) == (None, ())
    assert desk.differing() == {"kernel.py": lines()}
    desk.discard()
    assert desk.differing() == {}


def test_an_undo_merges_with_later_edits_or_changes_nothing(desk):
    desk.discard()
    desk.write("kernel.py", lines((1, 7)))
    with pytest.raises(Refusal, match="changed on the same lines since"):
        api.undo(desk.kernel)
    assert (desk.read("kernel.py"), desk.memory.voided) == (lines((1, 7)), set())
    desk.write("kernel.py", lines((10, 7)))
    api.undo(desk.kernel)
    assert desk.read("kernel.py") == lines((1, 5), (10, 7))


def test_an_undo_needs_the_decisions_branch_and_record(desk):
    with pytest.raises(Refusal, match="no decision to undo"):
        api.undo(desk.kernel)
    desk.discard()
    desk.git("checkout", "--quiet", "-b", "feature")
    with pytest.raises(Refusal, match="was made on main"):
        api.undo(desk.kernel)
    next(desk.root.glob(".git/ktui/decisions/*/effect.json")).unlink()
    with pytest.raises(Refusal, match="has no record of what D1"):
        api.undo(desk.kernel)
    desk.open()
    with pytest.raises(Refusal, match="cannot be undone while H2"):
        api.undo(desk.kernel)


def test_lines_that_a_clean_filter_hides_are_kept_but_never_committed(desk):
    desk.git("config", "filter.local.clean", "sed '/# local$/d'")
    desk.write(".git/info/attributes", "*.py filter=local\n")
    local = EDIT + "PATH = '/my/dumps'  # local\n"
    desk.write("kernel.py", local)
    assert "dumps" not in desk.discard().patch.read_text()
    api.undo(desk.kernel)
    assert desk.read("kernel.py") == local
    desk.keep()
    assert desk.at_head("kernel.py") == EDIT
    desk.open()
    desk.write("kernel.py", local.replace("N9 = 0", "N9 = 1"))
    decided = desk.discard()
    assert desk.read("kernel.py") == local
    apply_patch(desk.kernel, decided.id)
    assert desk.read("kernel.py") == local.replace("N9 = 0", "N9 = 1")


def test_a_staged_version_of_the_edit_is_saved_and_not_left_for_the_next_commit(desk):
    desk.git("add", "kernel.py")
    desk.write("kernel.py", lines((1, 6)))
    ref = desk.discard().staged
    assert desk.git("status", "--short", "kernel.py") == ""
    assert desk.git("show", f"{ref}:kernel.py") + "\n" == EDIT


def test_a_line_saved_at_any_moment_of_a_discard_stays_and_the_log_is_true(desk):
    run, outcomes = Git.run, set()
    for moment in itertools.count(1):
        calls = itertools.count(1)

        def saving(*arguments, moment=moment, calls=calls, **options):
            output = run(*arguments, **options)
            if next(calls) == moment:
                desk.write("kernel.py", desk.read("kernel.py") + "# typed\n")
            return output

        with mock.patch.object(Git, "run", saving):
            try:
                patch = desk.discard().patch.read_text()
            except Refusal:
                patch = None
        if next(calls) <= moment:
            break
        outcomes.add(patch is None)
        assert "# typed" in desk.read("kernel.py") + (patch or "")
        assert ("N1 = 5" in desk.read("kernel.py")) == bool(desk.memory.hypothesis) == (not patch)
        if patch:
            api.undo(desk.kernel)
        desk.write("kernel.py", EDIT)
    assert outcomes == {True, False}
