"""Random teamwork on real git, and what must hold of every decision made in the midst of it.

1. No byte that a person wrote is beyond recovery.
2. The two sides of a run differ by the hypothesis's change alone.
3. The log says what happened to the files.

Two authors, each in a clone, work on two kernels. Runs are replayed, as only their sides matter.
benchmarks/teamwork.py plays many more sequences than the tests do.
"""

import os
import re
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import slots
from people import Clone, Opened, People, Stuck
from recorded import recording_of, replay_as
from slots import FILES, KERNELS, NAME

from ktui import api
from ktui.api.decisions import Belonging
from ktui.errors import InputError, Refusal
from ktui.loop.measure import devices, starting
from ktui.memory.store import read_memory
from ktui.project.git import Git

_DATES = ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE")
MOVES = {
    "edit": 22,
    "stage": 2,
    "commit": 8,
    "amend": 1,
    "uncommit": 1,
    "colleague": 4,
    "pull": 9,
    "push": 2,
    "stash": 4,
    "switch": 3,
    "merge": 3,
    "rename": 2,
    "propose": 10,
    "bench": 8,
    "choose": 1,
    "decide": 12,
    "undo": 4,
}
# What ktui may answer in place of a decision, where it cannot tell or must not guess.
_FAIR_REFUSALS = {
    "cannot be told from another": "lines that both changed",
    "cannot tell whether": "whose edit it is",
    "builds on an uncommitted edit": "a keep that needs an older edit",
    "Only the candidate runs": "a keep that needs an older edit",
    "nothing to keep": "nothing to keep",
    "has just been saved": "a save meanwhile",
    "has changed since": "a save meanwhile",
    "Nothing has been measured": "a save meanwhile",
    "has changed on the same lines since": "an undo over later edits",
}


def _kind_of(refusal):
    kinds = [kind for text, kind in _FAIR_REFUSALS.items() if text in str(refusal)]
    assert kinds, refusal
    return kinds[0]


class Sequence(People):
    """One seeded sequence of moves, from the first author's side."""

    def play(self, length):
        """Returns how often each thing happened."""
        device = mock.patch.object(devices, "probe", lambda _: recording_of("checked").environment)
        # With one date for all, a rebase makes the same commits however long it takes.
        dates = mock.patch.dict(os.environ, dict.fromkeys(_DATES, "2026-01-01T00:00:00Z"))
        with device, dates, mock.patch.object(starting, "launch", self._launch):
            try:
                for move in self.chance.choices(list(MOVES), list(MOVES.values()), k=length):
                    self.story.append(move)
                    getattr(self, move)()
                    self.counts["moves"] += 1
            except Stuck:
                self.counts["sequences that a conflict of git's ended early"] += 1
            except BaseException as error:
                error.add_note("\n".join(self.story))
                raise
        return self.counts

    def _launch(self, folder, request):
        self._request, self._baseline = request, Clone(Path(request.baseline.root)).sources()
        is_level = request.run.unchanged or self.chance.random() < 0.5
        replay_as("level" if is_level else "faster", folder, request)

    def _pick(self, is_open):
        """A kernel's name, and its open hypothesis or None."""
        names = [name for name in KERNELS if bool(self.me.hypothesis(name)) == is_open]
        name = self.chance.choice(names or KERNELS)
        hypothesis = self.me.hypothesis(name)
        self._say(name, hypothesis and hypothesis.id)
        return name, hypothesis

    def _is_elsewhere(self, hypothesis):
        return self.opened[hypothesis.id].branch != self.me.branch

    def _require_refusals(self):
        """In the middle of a merge, a rebase or a conflict, no decision may touch anything."""
        if "<<<<<<<" in "".join(
            p.read_text()
            for p in [self.me.root / "ktui.toml", *self.me.root.glob("kernel-memory/*/memory.md")]
        ):
            raise Stuck
        for name in KERNELS:
            if self.me.hypothesis(name):
                self._require_refused(name, "in progress|has a conflict")

    def _require_refused(self, name, why):
        before = self.me.sources()
        try:
            api.decide(self.me.named(name), "discard", reason="no gain", reconsider_if="never")
        except Refusal as refusal:
            assert re.search(why, str(refusal)), refusal
        else:
            raise AssertionError("an unsafe decision was made")
        assert self.me.sources() == before
        self.counts["unsafe decisions refused"] += 1

    @contextmanager
    def _fairly(self, opened):
        """Allow a refusal that has a cause, and count it."""
        try:
            yield
        except Refusal as refusal:
            kind = _kind_of(refusal)
            if kind == "lines that both changed":
                assert (
                    opened.rivals or opened.shares_a_decided_file or self._has_met_another(opened)
                ), refusal
            self._say("refused:", kind)
            self.counts[f"refused: {kind}"] += 1

    def _has_met_another(self, opened):
        """Whether a foreign word lies over a word that was not committed when it started."""
        for slot, word in self.me.words().items():
            line = [(slot, each) for each in self.ancestry.line(slot, word)]
            arrived = [each for each in line if each in opened.foreign - opened.known_at_start]
            if arrived and not opened.committed.issuperset(
                set(line[line.index(arrived[0]) :]) - set(arrived)
            ):
                return True
        return False

    def propose(self):
        name, hypothesis = self._pick(is_open=False)
        if hypothesis:
            return
        me, kernel = self.me, self.me.named(name)
        before, words = me.sources(), me.words()
        try:
            evidence = api.bench(kernel).wait().id
        except InputError as error:
            # A discard has undone a committed rename, and the entry has been renamed once more.
            assert "commit it first" in str(error) and self._has_a_rename(), error
            self.counts["refused: a baseline whose entry is in no commit"] += 1
            return
        idea = f"Idea {len(self.opened)}"
        opened = api.propose(kernel, idea, evidence=evidence, expect=9, different_idea=True)
        assert me.sources() == before
        taken = {each.path for each in api.change(kernel) if each.belonging is Belonging.CHANGE}
        self._say(opened, taken)
        committed = self.ancestry.all_behind(me.words_at("HEAD"))
        older = {slot: word for slot, word in words.items() if words[slot[0], NAME] not in taken}
        foreign = committed | self.ancestry.all_behind(older)
        self.opened[opened] = Opened(name, me.branch, words, foreign, committed, set(foreign))
        self.counts[
            "hypotheses that took an edit in" if taken else "hypotheses opened before any edit"
        ] += 1

    def choose(self):
        name, hypothesis = self._pick(is_open=True)
        if hypothesis and not self._is_elsewhere(hypothesis):
            api.change(self.me.named(name), leave="ops/shared.py")
            self.opened[hypothesis.id].has_left_shared = True

    def bench(self):
        name, hypothesis = self._pick(is_open=True)
        if hypothesis and not self._is_elsewhere(hypothesis):
            with self._fairly(self.opened[hypothesis.id]):
                self._bench(name, self.opened[hypothesis.id])

    def _bench(self, name, opened):
        """Check the two trees that the worker would load."""
        kernel = self.me.named(name)
        api.bench(kernel).wait()
        assert Path(self._request.candidate.root) == self.me.root
        today, then = self.me.words(), slots.words_in(self._baseline)
        assert self._request.baseline.file == then[name, NAME]
        differing = {slot[0] for slot in today if today[slot] != then[slot]}
        may_differ = {words[file, NAME] for words in (today, then) for file in differing}
        if today[name, NAME] != then[name, NAME]:
            may_differ.add("ktui.toml")
        sides = (self.me.sources(), self._baseline)
        assert (
            len({repr(sorted(e for e in side.items() if e[0] not in may_differ)) for side in sides})
            == 1
        )
        self._require_the_change(name, opened, today, then, differing)
        self.counts["pairs of sides checked"] += 1

    def _require_the_change(self, name, opened, today, without, files):
        """`without` must be `today` less the hypothesis's words in these files, and no other."""
        has_neighbour = all(self.me.hypothesis(each) for each in KERNELS)
        assert files <= {name, "shared"}
        for slot, word in today.items():
            is_own = (slot, word) not in opened.foreign
            if slot[0] not in files:
                may_be_left = slot[0] == "shared" and (has_neighbour or opened.has_left_shared)
                is_own = is_own and (slot, word) not in opened.committed
                assert not is_own or may_be_left or slot[0] not in (name, "shared"), (slot, word)
            elif without[slot] in opened.rivals.get(slot, set()) - {word}:
                pass  # Resolving a conflict is an alteration too.
            elif self.ancestry.has_come_back(slot, word):
                assert without[slot] in self.ancestry.line(slot, word), (slot, word, without[slot])
            elif is_own:
                assert without[slot] in self._under(opened, slot, word), (slot, word, without[slot])
            else:
                # So is putting an older edit away.
                assert without[slot] in (word, opened.at_start[slot]), (slot, word, without[slot])
                line = self.ancestry.line
                assert word in line(slot, without[slot]) or without[slot] in line(slot, word), slot

    def _under(self, opened, slot, word):
        """What the slot could hold without the hypothesis's words."""
        under = next(
            each for each in self.ancestry.line(slot, word) if (slot, each) in opened.foreign
        )
        # Nothing tells writing over an older edit from stashing it and writing in its place.
        at_start = opened.at_start[slot]
        return {under, at_start} if (slot, at_start) in opened.foreign else {under}

    def decide(self):
        name, hypothesis = self._pick(is_open=True)
        if hypothesis is None:
            return
        if self._is_elsewhere(hypothesis):
            self._require_refused(name, "was opened on")
            return
        opened, outcome = (
            self.opened[hypothesis.id],
            self.chance.choice(["keep", "discard", "shelve"]),
        )
        self._say(outcome)
        with self._fairly(opened):
            if outcome == "keep" or self.chance.random() < 0.3:
                self._bench(name, opened)
            self._decide(name, opened, outcome)

    def _decide(self, name, opened, outcome):
        me, kernel = self.me, self.me.named(name)
        head, staged, neighbours = (
            me.git("rev-parse", "HEAD"),
            self._staged(),
            self._opened_on(me.branch),
        )
        committed, logged = me.words_at("HEAD"), len(read_memory(kernel.memory_path).decisions)
        today, before = me.words(), me.sources()
        with self._saving_meanwhile(name) as saves:
            try:
                decided = api.decide(kernel, outcome, reason="a reason", reconsider_if="never")
            except Refusal as refusal:
                assert saves or _kind_of(refusal) != "a save meanwhile", refusal
                assert saves or me.sources() == before
                assert me.git("rev-parse", "HEAD") == head
                assert len(read_memory(kernel.memory_path).decisions) == logged
                raise
            finally:
                self._require_recoverable(saves or [before], staged)
        self.counts[f"decisions: {outcome}"] += 1
        self._say(decided.id, [each.path for each in decided.files])
        said = self._said_of_files(kernel)
        assert said == {each.path: each.action.word for each in decided.files}
        gained = set()
        if outcome == "keep":
            assert saves or me.sources() == before
            gained = self._require_kept(
                name, opened, head, said, committed, me.words() if saves else today, saves
            )
        elif not saves:
            assert me.git("rev-parse", "HEAD") == head
            self._require_rewritten(before, said)
            files = {
                file for file in FILES if {today[file, NAME], me.words()[file, NAME]} & said.keys()
            }
            self._require_the_change(
                name, replace(opened, has_left_shared=True), today, me.words(), files
            )
        after = me.words()
        dropped = self.ancestry.all_behind(today) - self.ancestry.all_behind(after)
        others = [each for each in neighbours if each is not opened]
        news = [(each, gained - each.foreign, dropped & each.foreign) for each in others]
        for each, more, fewer in news:
            each.foreign = (each.foreign | more) - fewer
            each.shares_a_decided_file |= "ops/shared.py" in said or each.kernel == name
        self.last_decisions[decided.id] = (None if saves else before, me.sources(), news)

    def _said_of_files(self, kernel):
        field = dict(read_memory(kernel.memory_path).decisions[-1].fields)["Files"]
        return dict(re.findall(r"(\S+) \((\w+)\)", field))

    def _require_rewritten(self, before, said):
        after = self.me.sources()
        changed = [path for path in before | after if before.get(path) != after.get(path)]
        assert said == {path: "restored" if path in after else "deleted" for path in changed}

    def _require_kept(self, name, opened, head, said, committed, today, saves):
        """Returns the words that the keep has made everyone's."""
        me = self.me
        assert me.git("rev-parse", "HEAD^") == head
        in_commit = me.git("diff", "--name-only", "--no-renames", "HEAD^", "HEAD").split()
        sources = {path for path in in_commit if not path.startswith(f"kernel-memory/{name}/")}
        assert sources <= said.keys() and set(said.values()) == {"committed"}
        now = me.words_at("HEAD")
        kept = {slot: word for slot, word in now.items() if now[slot[0], NAME] in said}
        for slot, word in {} if saves else today.items():
            if slot in kept and (slot, word) not in opened.foreign:
                assert now[slot] == word, (slot, word)
            elif now[slot] != committed[slot]:
                # Only a discard of committed work, a reset or a conflict can have left this.
                has_won = now[slot] == word and word in opened.rivals.get(slot, ())
                assert has_won or (slot, now[slot]) in opened.committed, slot
        return self.ancestry.all_behind(kept)

    def _staged(self):
        return {row.split()[1] for row in self.me.git("ls-files", "-s", "*.py").split("\n")}

    @contextmanager
    def _saving_meanwhile(self, name):
        """At times, have an editor save after one of ktui's git calls. Yields the saved trees."""
        countdown = self.chance.randrange(60) if self.chance.random() < 0.2 else -1
        saves, run = [], Git.run

        def running(*arguments, **options):
            nonlocal countdown
            try:
                return run(*arguments, **options)
            finally:
                countdown -= 1
                if countdown == -1:
                    self._say("saved meanwhile")
                    self.edit(file=name)
                    saves.append(self.me.sources())
                    self.counts["saves during a decision"] += 1

        with mock.patch.object(Git, "run", running):
            yield saves

    def _require_recoverable(self, trees, staged):
        """Each text is where it was, or ktui has a copy. Git still has what was staged."""
        me = self.me
        copies = {path.read_bytes() for path in me.root.glob(".git/ktui/decisions/*/before/**/*.*")}
        after = me.sources()
        for path, data in (each for tree in trees for each in tree.items()):
            assert after.get(path) == data or data in copies, path
        for blob in staged - self._staged():
            text = me.git("cat-file", "blob", blob).encode() + b"\n"
            is_in_a_ref = blob in me.git("rev-list", "--objects", "--all")
            assert is_in_a_ref or text in copies or text in after.values(), blob

    def undo(self):
        name, hypothesis = self._pick(is_open=False)
        me, kernel = self.me, self.me.named(name)
        decisions = read_memory(kernel.memory_path).standing_decisions
        if hypothesis or not decisions or decisions[-1].id not in self.last_decisions:
            return
        decision = decisions[-1]
        opened = self.opened[decision.hypothesis]
        if opened.branch != me.branch:
            return
        before, staged = me.sources(), self._staged()
        first, second, news = self.last_decisions[decision.id]
        with self._fairly(opened):
            api.undo(kernel)
            self.counts["decisions undone"] += 1
            self._require_recoverable([before], staged)
            assert me.hypothesis(name).id == decision.hypothesis
            if decision.outcome == "keep":
                assert me.sources() == before
            else:
                self._require_rewritten(before, self._said_of_files(kernel))
                assert not first or before != second or me.sources() == first
            for each, more, fewer in news:
                each.foreign = (each.foreign - more) | fewer
