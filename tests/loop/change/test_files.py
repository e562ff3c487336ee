"""Which files belong to a change."""

import pytest
from desks import actions, lines
from projects import SPEC

from ktui import api
from ktui.errors import InputError, Refusal

OLDER, NEWER = (1, "0  # older"), (10, 5)
USES = "import util\n\n\ndef scale(x):\n    return x * 2 + 1 + util.N1\n"


def test_a_module_that_only_the_package_imports_is_on_both_sides_and_in_no_commit(desk):
    desk.write("ops/__init__.py", "from .fast import scale\nfrom .other import other\n")
    desk.write("ops/other.py", "def other(x):\n    return x\n")
    desk.write("ops/fast.py", lines())
    desk.begin(kernel="from ops import scale\n")
    desk.open()
    desk.write("ops/fast.py", lines(NEWER))
    desk.write("ops/other.py", "def other(x):\n    return HALF_DONE\n")
    desk.write("ops/third.py", "")
    desk.write("ops/__init__.py", desk.read("ops/__init__.py") + "from . import third\n")
    assert desk.differing() == {"ops/fast.py": lines()}
    assert "ops/other.py (the kernel is not seen to run it)" in desk.measure().notes[0]
    assert actions(desk.keep()) == {"ops/fast.py": "commit"}
    assert desk.git("status", "--short").split() == [
        *("M", "ops/__init__.py", "M", "ops/other.py", "??", "ops/third.py")
    ]
    assert desk.logged_files().startswith("ops/fast.py (committed); ops/__init__.py (left: ")


def test_a_package_that_hands_on_another_function_is_part_of_the_change(desk):
    desk.write("ops/__init__.py", "from .one import scale\n")
    desk.write("ops/one.py", lines())
    desk.begin(kernel="from ops import scale\n")
    desk.open()
    desk.write("ops/two/__init__.py", "")
    desk.write("ops/two/fast.py", lines(NEWER))
    desk.write("ops/__init__.py", "from .two.fast import scale\n")
    desk.discard()
    assert desk.git("status", "--short", "ops") == ""
    assert not (desk.root / "ops/two").exists()


@pytest.mark.parametrize("path", ["kernel.py", "util.py"])
def test_an_older_edit_is_on_both_sides_and_outlives_both_decisions(desk, path):
    desk.begin(kernel=lines() + USES, util=lines())
    tail = desk.read(path).removeprefix(lines())
    desk.write(path, lines(OLDER) + tail)
    desk.open()
    assert desk.edited() == {path: "older"}
    desk.write(path, lines(OLDER, NEWER) + tail)
    assert desk.differing() == {path: lines(OLDER) + tail}
    assert desk.discard().warnings == (f"The older edits to {path} stay.",)
    assert desk.read(path) == lines(OLDER) + tail
    api.undo(desk.kernel)
    desk.keep()
    assert (desk.at_head(path), desk.read(path)) == (
        lines(NEWER) + tail,
        lines(OLDER, NEWER) + tail,
    )


def test_a_keep_that_cannot_do_without_an_older_edit_asks_for_it(desk):
    desk.begin(kernel=lines())
    desk.write("kernel.py", lines(OLDER))
    desk.open()
    desk.write("kernel.py", lines(OLDER, (2, 5)))
    with pytest.raises(Refusal, match=r"builds on an uncommitted edit.*--take kernel\.py"):
        desk.keep()
    api.change(desk.kernel, take="kernel.py")
    desk.keep()
    assert desk.at_head("kernel.py") == lines(OLDER, (2, 5))


def test_an_older_edit_that_is_stashed_is_on_neither_side(desk):
    desk.begin(kernel=lines())
    desk.write("kernel.py", lines(OLDER))
    desk.open()
    desk.git("stash", "push", "--quiet", "kernel.py")
    desk.write("kernel.py", lines(NEWER))
    assert desk.differing() == {"kernel.py": lines()}


def test_an_older_new_file_is_committed_with_the_change_that_imports_it(desk):
    desk.write("util.py", lines())
    desk.open()
    desk.write("kernel.py", USES)
    assert actions(api.preview(desk.kernel, "discard")) == {"kernel.py": "restore"}
    assert actions(desk.keep()) == {"kernel.py": "commit", "util.py": "commit"}


def test_a_dry_run_lists_what_the_decision_then_does_and_changes_nothing(desk):
    desk.open()
    desk.write("util.py", lines())
    desk.write("kernel.py", USES)
    desk.write("spec.py", SPEC + "# a note\n")
    before = desk.git("status", "--short"), desk.kernel.memory_path.read_text()
    unmeasured = desk.json("decide", "scale", "keep", "--dry-run", status=1)
    assert "Nothing has been measured" in unmeasured["refusal"]
    assert [each["path"] for each in unmeasured["files"]] == ["kernel.py", "spec.py", "util.py"]
    planned = desk.json("decide", "scale", "discard", "--dry-run")
    assert (desk.git("status", "--short"), desk.kernel.memory_path.read_text()) == before
    done = desk.json("decide", "scale", "discard", "--reason", "a", "--reconsider-if", "b")
    assert planned["files"] == done["files"]
    assert done["files"] == [
        {"path": "kernel.py", "action": "restore"},
        {"path": "util.py", "action": "delete"},
    ]
    assert [(each["path"], each["belonging"]) for each in done["left"]] == [("spec.py", "spec")]


def test_any_file_can_be_left_out_or_taken_in_and_a_keep_needs_a_run_of_that_choice(desk):
    desk.write("notes.txt", "old")
    desk.begin(kernel=USES, util=lines())
    desk.open()
    desk.write("kernel.py", USES + "N = 1\n")
    desk.write("util.py", lines(NEWER))
    desk.write("notes.txt", "new")
    with pytest.raises(Refusal, match="did not measure that choice of files"):
        desk.keep(leave="util.py")
    desk.json("change", "scale", "--leave", "util.py", "--take", "notes.txt")
    assert desk.differing() == {"kernel.py": USES}
    assert actions(desk.keep()) == {"kernel.py": "commit", "notes.txt": "commit"}
    assert (desk.at_head("util.py"), desk.read("util.py")) == (lines(), lines(NEWER))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("kernel-memory/scale/memory.md", "ktui's own"),
        ("nowhere.py", "has no edit"),
        ("../outside.py", "outside the repository"),
    ],
)
def test_a_file_that_cannot_be_taken_is_refused_with_the_cause(desk, path, cause):
    desk.open()
    with pytest.raises(InputError, match=cause):
        api.change(desk.kernel, take=path)


def test_ktuis_records_are_no_source_though_sources_names_their_folder(desk):
    folder = "kernel-memory/scale"
    desk.git("mv", "kernel.py", f"{folder}/kernel.py")
    config = desk.read("ktui.toml").replace("kernel.py", f"{folder}/kernel.py")
    desk.write("ktui.toml", f'{config}sources = ["{folder}"]\n')
    desk.commit()
    desk.open()
    desk.write(f"{folder}/kernel.py", lines())
    assert api.review(desk.kernel).keep_blocker and desk.measure()
    assert api.review(desk.kernel).keep_blocker is None
    assert actions(desk.discard()) == {f"{folder}/kernel.py": "restore"}
    assert len(desk.state.runs) == 2


def test_an_edit_outside_sources_is_not_logged_as_discarded(desk):
    desk.write("ktui.toml", desk.read("ktui.toml") + 'sources = ["kernel.py"]\n')
    desk.begin(kernel=USES, util=lines())
    desk.open()
    desk.write("util.py", lines(NEWER))
    with pytest.raises(Refusal, match=r"sources in ktui\.toml does not list it"):
        desk.discard()
    desk.discard(take="util.py")
    assert desk.read("util.py") == lines()


@pytest.fixture
def pair(desk):
    """Two kernels that run `util.py`, each with an open hypothesis."""
    desk.begin(kernel=USES, util=lines())
    desk.add_kernel("twin", USES)
    desk.open()
    desk.open("twin")
    desk.write("util.py", lines(NEWER))
    return desk


@pytest.mark.parametrize("how", ["committed", "committed by hand first", "not committed"])
def test_another_kernels_keep_is_neither_credited_nor_undone(pair, how):
    if how == "committed by hand first":
        pair.git("commit", "--quiet", "-m", "work in progress", "util.py")
    if how == "not committed":
        pair.configure("commit = false")
    pair.keep("twin")
    pair.write("kernel.py", USES + "# a comment\n")
    assert pair.differing() == {"kernel.py": USES}
    pair.discard()
    assert pair.read("util.py") == lines(NEWER)
    assert pair.differing() == {}


def test_a_shared_edit_goes_to_the_hypothesis_that_measures_nothing_else(pair):
    pair.write("kernel.py", USES + "# a comment\n")
    assert pair.differing() == {"kernel.py": USES}
    with pytest.raises(Refusal, match=r"cannot tell whether util\.py"):
        pair.keep()
    assert pair.differing("twin") == {"util.py": lines()}
    assert pair.edited()["util.py"] == "another-hypothesis"
    pair.discard()
    assert pair.read("util.py") == lines(NEWER)


def test_another_kernels_discard_is_not_undone(pair):
    pair.measure("twin")
    pair.discard()
    pair.write("util.py", lines(OLDER, NEWER))
    pair.open()
    pair.discard("twin")
    pair.write("util.py", lines((5, 5)))
    assert pair.differing() == {"util.py": lines()}


def test_a_keep_says_that_the_branch_still_has_an_earlier_discards_commit(desk):
    desk.begin(kernel=USES, util=lines())
    desk.open()
    desk.write("util.py", lines(NEWER))
    desk.git("commit", "--quiet", "-m", "work in progress", "util.py")
    desk.discard()
    desk.open()
    desk.write("kernel.py", USES + "N = 1\n")
    assert "other edits to util.py. Those stay uncommitted" in desk.keep().warnings[0]
