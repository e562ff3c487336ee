"""A hypothesis that ktui 0.1.0 left open has no record of its start."""

import pytest
from desks import Desk, actions

from ktui import api
from ktui.errors import Refusal


@pytest.fixture
def desk(measured, monkeypatch):
    return Desk(measured.root, monkeypatch)


def test_its_edit_is_discarded_and_can_be_brought_back(desk):
    edit = desk.read("kernel.py")
    assert actions(desk.discard()) == {"kernel.py": "restore", "new.py": "delete"}
    assert desk.git("status", "--short", "*.py") == ""
    api.undo(desk.kernel)
    assert desk.read("kernel.py") == edit
    assert api.decide(desk.kernel, "keep").run.startswith("R8")


def test_a_file_that_was_untracked_at_its_start_is_not_deleted(desk):
    desk.write("kernel-memory/scale/.untracked", "new.py")
    assert actions(api.preview(desk.kernel, "discard")) == {"kernel.py": "restore"}
    assert actions(desk.keep()) == {"kernel.py": "commit", "new.py": "commit"}


def test_its_commits_are_its_own_and_a_merge_is_not(desk):
    then = desk.at_head("kernel.py")
    desk.colleague_commits("spec.py", desk.read("spec.py") + "# theirs\n")
    desk.commit("work in progress")
    desk.git("merge", "--no-edit", "theirs")
    assert desk.differing() == {"kernel.py": then, "new.py": None}


def test_the_reflog_tells_that_this_is_another_branch(desk):
    desk.git("checkout", "--quiet", "-b", "feature")
    with pytest.raises(Refusal, match="was opened on main, and this is feature"):
        desk.discard()
