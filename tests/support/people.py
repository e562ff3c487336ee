"""Two authors with a clone each, who edit, commit, stash, merge and rebase at random."""

import random
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass, field

import slots
from projects import SPEC, Workshop
from slots import FILES, KERNELS, NAME, SLOTS

from ktui import api
from ktui.loop.setup import init_kernel
from ktui.memory import driver
from ktui.memory.store import read_memory
from ktui.project.repository import Repository

ME = ("Me", "me@example.invalid")
COLLEAGUE = ("Colleague", "colleague@example.invalid")


class Stuck(Exception):
    """Git has met a conflict that the player cannot resolve, such as two renames of one file."""


class Clone(Workshop):
    def tries(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        return done.returncode == 0

    def sources(self):
        """The bytes of all that people write here, by path."""
        paths = [*self.root.glob("*.py"), *self.root.glob("ops/*.py"), self.root / "ktui.toml"]
        return {str(path.relative_to(self.root)): path.read_bytes() for path in paths}

    def words(self):
        return slots.words_in(self.sources())

    def words_at(self, revision):
        texts = {}
        for row in self.git("grep", "-e", " slot ", revision, "--", "*.py").split("\n"):
            _, path, line = row.split(":", 2)
            texts[path] = texts.get(path, b"") + f"{line}\n".encode()
        return slots.words_in(texts)

    @property
    def branch(self):
        return self.read(".git/HEAD").strip().removeprefix("ref: refs/heads/")

    def named(self, name):
        return api.open_project(self.root).kernel(name)

    def hypothesis(self, name):
        return read_memory(self.root / f"kernel-memory/{name}/memory.md").hypothesis


def make_team(folder):
    """A shared repository, and two clones of it."""
    first = Clone(folder / "me")
    first.write("spec.py", SPEC)
    first.write("ops/__init__.py", slots.PACKAGE)
    for file in FILES:
        first.write(slots.first_path(file), slots.first_text(file))
    first.start_repository()
    for name in KERNELS:
        init_kernel(first.root, name, f"{name}.py:scale", "spec.py", None)
        first.write("ktui.toml", first.read("ktui.toml") + "#\n#\n#\n")
    _introduce(first, ME)
    first.commit("first")
    first.git("clone", "--quiet", "--bare", "--template=", ".", "../origin")
    first.git("remote", "add", "origin", "../origin")
    first.git("clone", "--quiet", "--template=", "../origin", "../colleague")
    second = Clone(folder / "colleague")
    second.git("remote", "set-url", "origin", "../origin")
    _introduce(second, COLLEAGUE)
    driver.install(Repository(second.root))


def _introduce(clone, author):
    settings = {"user.name": author[0], "user.email": author[1], "core.editor": "true"}
    for key, value in (settings | {"gc.auto": "0", "maintenance.auto": "false"}).items():
        clone.git("config", key, value)


@dataclass
class Opened:
    """What the oracle knows of a hypothesis."""

    kernel: str
    branch: str
    at_start: dict
    foreign: set
    """Words that are not its own: older than it, or come by a merge or another decision."""
    committed: set
    """The words that HEAD had at the start, with those under them."""
    known_at_start: set
    has_left_shared: bool = False
    rivals: dict = field(default_factory=dict)
    """The words that have met in a conflict since, by slot."""
    shares_a_decided_file: bool = False


class People:
    """The moves that need no ktui. They keep the oracle up to date with what arrives."""

    def __init__(self, team, folder, seed):
        shutil.copytree(team, folder, symlinks=True)
        self.chance = random.Random(seed)
        self.me, self.other = Clone(folder / "me"), Clone(folder / "colleague")
        self.ancestry = slots.Ancestry()
        self.opened = {}
        self.last_decisions = {}
        self.story, self.counts = [], Counter()
        self._written = 0

    def _say(self, *details):
        self.story[-1] += " " + " ".join(map(str, details))

    def decide(self):
        """Called on a side branch, where a decision must be refused."""
        raise NotImplementedError

    def _require_refusals(self):
        """Called in the middle of each conflict."""
        raise NotImplementedError

    def _new_word(self, slot, over):
        self._written += 1
        word = f"{slot[0]}_{self._written}.py" if slot[1] == NAME else f"w{self._written}"
        self.ancestry.over[slot, word] = over
        return word

    def edit(self, clone=None, file=None):
        clone = clone or self.me
        slot = (file or self.chance.choice([*KERNELS, *FILES]), self.chance.randrange(SLOTS))
        words = clone.words()
        path, word = words[slot[0], NAME], self._new_word(slot, words[slot])
        clone.write(path, slots.with_word(clone.read(path), *slot, word))
        self._say(path, slot[1], word)
        return word

    def rename(self, clone=None):
        clone, slot = clone or self.me, (self.chance.choice(KERNELS), NAME)
        old = clone.words()[slot]
        new = self._new_word(slot, old)
        clone.git("add", old)
        clone.git("mv", old, new)
        clone.write("ktui.toml", clone.read("ktui.toml").replace(f'"{old}:', f'"{new}:'))
        clone.git("add", "ktui.toml")
        self._say(old, new)

    def stage(self):
        self.me.git("add", self.me.words()[self.chance.choice(FILES), NAME])

    def commit(self, *options):
        what = self.chance.choice([["."], [".", ":!kernel-memory"], ["ops"]])
        self.me.git("add", "--all", "--", *what)
        if self._has_a_rename():
            self.me.git("add", "--all", "--", ".", ":!kernel-memory")
        self._say(what, self.me.tries("commit", "--quiet", "-m", f"work {self._written}", *options))

    def _has_a_rename(self):
        return bool(self.me.git("status", "--short", "ktui.toml"))

    def _is_tip_mine_alone(self):
        """People rewrite a commit only if it is plain work of theirs that nobody else has."""
        message, _, parents = self.me.git("log", "-1", "--format=%s%n%P").partition("\n")
        branches = self.me.git("for-each-ref", "--contains=HEAD").split("\n")
        return message.startswith("work") and " " not in parents and len(branches) == 1

    def amend(self):
        if self._is_tip_mine_alone():
            self.commit("--amend")

    def uncommit(self):
        if self._is_tip_mine_alone():
            self.me.git("reset", "--quiet", "--soft", "HEAD^")
            self._say("done")

    def colleague(self):
        """Push an edit, a rename, or a keep. Some are the first author's, from another machine."""
        other, name = self.other, self.chance.choice(KERNELS)
        other.git("fetch", "--quiet")
        other.git("reset", "--quiet", "--hard", "origin/main")
        kind = self.chance.choice(["edit"] * 6 + ["mine", "mine", "keep", "keep", "rename"])
        self._say(kind)
        if kind == "keep" and other.hypothesis(name) is None:
            kernel = other.named(name)
            evidence = api.bench(kernel).wait().id
            api.propose(
                kernel, f"Idea {self._written}", evidence=evidence, expect=9, different_idea=True
            )
            self.edit(other, name)
            api.bench(kernel).wait()
            api.decide(kernel, "keep", reason="theirs")
        else:
            self.rename(other) if kind == "rename" else self.edit(other)
            author = ME if kind == "mine" else COLLEAGUE
            identity = ("-c", f"user.name={author[0]}", "-c", f"user.email={author[1]}")
            other.git(*identity, "commit", "--quiet", "--all", "-m", f"theirs {self._written}")
        other.git("push", "--quiet", "origin", "HEAD:main")

    def push(self):
        self._say(self.me.branch == "main" and self.me.tries("push", "--quiet", "origin", "main"))

    def pull(self):
        if self.chance.random() < 0.7:
            self.colleague()
        how = self.chance.choice(["--rebase", "--no-rebase"])
        self.me.git("fetch", "--quiet", "origin")
        self._bring_in("origin/main", "pull", "--quiet", "--no-edit", how, "origin", "main")

    def merge(self):
        other = "side" if self.me.branch == "main" else "main"
        if self.me.tries("rev-parse", "--verify", other):
            self._bring_in(other, *self.chance.choice([("merge", "--no-edit"), ("rebase",)]), other)

    def switch(self):
        other = "side" if self.me.branch == "main" else "main"
        is_done = self.me.tries("checkout", "--quiet", other) or (
            other == "side" and self.me.tries("checkout", "--quiet", "-b", other)
        )
        self._say(self.me.branch)
        self._require_whole()
        if is_done and other == "side" and self.chance.random() < 0.6:
            self.decide()
            self.edit()
            self.commit()
            self.me.tries("checkout", "--quiet", "main")
            self._say(self.me.branch)

    def stash(self):
        if self.me.git("stash", "list"):
            self._say("pop")
            self._pop()
        elif not self._has_a_rename():
            self._say("push")
            self.me.tries("stash", "push", "--quiet", "--", "*.py")

    def _bring_in(self, incoming, *command):
        me = self.me
        self._say(*command)
        arriving = self.ancestry.all_behind(me.words_at(incoming))
        arriving -= self.ancestry.all_behind(me.words_at(me.git("merge-base", "HEAD", incoming)))
        branch, committed = me.branch, me.words_at("HEAD")
        stashes = me.git("stash", "list")
        me.git("add", "--all", "--", "*.py")
        me.git("stash", "--quiet")
        is_stashed = me.git("stash", "list") != stashes
        is_done = me.tries(*command)
        while not is_done and self._is_unfinished():
            self._require_refusals()
            self._resolve(branch, arriving)
            is_rebase = not (me.root / ".git/MERGE_HEAD").exists()
            if is_rebase and not me.git("status", "--short", "--untracked-files=no"):
                is_done = me.tries("rebase", "--skip")
            else:
                is_done = me.tries(
                    *(("rebase", "--continue") if is_rebase else ("commit", "--no-edit"))
                )
        if is_done:
            # A conflict in a rebase can bring back a word that an earlier one had lost.
            arriving |= me.words_at("HEAD").items() - committed.items()
            for opened in self._opened_on(branch):
                opened.foreign |= arriving
        self._say(is_done)
        if is_stashed:
            self._pop(arriving)

    def _opened_on(self, branch):
        return [each for each in self.opened.values() if each.branch == branch]

    def _is_unfinished(self):
        names = ("MERGE_HEAD", "rebase-merge", "rebase-apply")
        return any((self.me.root / ".git" / name).exists() for name in names)

    def _pop(self, arriving=frozenset()):
        me = self.me
        if not me.tries("stash", "pop", "--quiet"):
            if not me.git("ls-files", "--unmerged"):
                if arriving:
                    raise Stuck
                return
            self._require_refusals()
            self._resolve(me.branch, arriving)
            me.git("stash", "drop", "--quiet")
        self._require_whole()

    def _require_whole(self):
        """After a rename, git may leave a tree with a kernel twice, or under another name."""
        config, words = self.me.read("ktui.toml"), self.me.words()
        is_named = all(f'"{words.get((name, NAME))}:' in config for name in KERNELS)
        if not is_named or len(list(self.me.root.glob("*.py"))) != len(KERNELS) + 1:
            raise Stuck

    def _resolve(self, branch, arriving):
        def choose(slot, one, other):
            winner, loser = self.chance.sample([one, other], 2)
            self._say("conflict", slot, winner, "over", loser)
            if not self._is_unfinished() and winner == other:
                self.ancestry.over[slot, winner] = loser  # The stash's word, over the commit's.
            for opened in self._opened_on(branch):
                opened.rivals.setdefault(slot, set()).update((winner, loser))
            return winner

        unmerged = self.me.git("status", "--short", "--untracked-files=no").split("\n")
        unmerged = [row for row in unmerged if "U" in row[:2] or row[:2] in ("AA", "DD")]
        if not unmerged or any(row[:2] != "UU" or not row.endswith(".py") for row in unmerged):
            raise Stuck
        for path in (row[3:] for row in unmerged):
            self.me.write(path, slots.resolved(self.me.read(path), choose))
            self.me.git("add", path)
        self.counts["conflicts resolved"] += 1
