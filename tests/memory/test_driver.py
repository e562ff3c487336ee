"""Git runs the merge driver by the command that an earlier ktui left in `.git/config`."""

import shlex
import subprocess
import sys

import pytest

from ktui.loop.setup import template
from ktui.memory.store import read_memory

BLANK = template("memory.en.md")
WRITTEN_BY_0_1_0 = (
    f"{shlex.quote(sys.executable)} -P -m ktui.memory.driver %O %A %B; "
    "case $? in 0) ;; 3) exit 1 ;; "
    "*) git merge-file -L ours -L base -L theirs %A %O %B ;; esac"
)


@pytest.fixture
def git_merge(shop):
    """Merge two branches' versions of a memory file, and return git's exit status."""

    def commit(text):
        shop.write("memory.md", text)
        shop.git("add", ".")
        shop.git("commit", "--quiet", "-m", "edit")

    def merge(ours, theirs):
        shop.git("init", "--quiet", "--initial-branch=main", "--template=")
        shop.git("config", "merge.ktui.driver", WRITTEN_BY_0_1_0)
        shop.write(".gitattributes", "memory.md merge=ktui\n")
        commit(BLANK)
        shop.git("switch", "--quiet", "--create", "side")
        commit(theirs)
        shop.git("switch", "--quiet", "main")
        commit(ours)
        return subprocess.run(["git", "merge", "--no-edit", "side"], cwd=shop.root).returncode

    return merge


def test_it_keeps_the_entries_that_both_sides_added_at_one_place(shop, git_merge):
    assert git_merge(f"{BLANK}\n### A1-our: Split-K\n", f"{BLANK}\n### A1-the: Unroll\n") == 0
    memory = read_memory(shop.root / "memory.md")
    assert [each.title for each in memory.directions] == ["Split-K", "Unroll"]


def test_it_tells_git_of_a_conflict_and_marks_it_once(shop, git_merge):
    ours = BLANK.replace("hardware:", "hardware: H100")
    theirs = BLANK.replace("hardware:", "hardware: A100") + "\n### A1-the: Unroll\n"
    assert git_merge(ours, theirs) == 1
    merged = shop.read("memory.md")
    assert merged.count("<<<<<<<") == merged.count("hardware: A100") == merged.count("Unroll") == 1
