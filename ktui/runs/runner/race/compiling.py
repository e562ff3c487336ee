"""Compiling a race's variants on all cores, while others may have the card."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from itertools import product

from ktui.model.build import is_native
from ktui.model.gate import Invalid, Problem
from ktui.model.job import Case
from ktui.model.knobs import ConfigList
from ktui.model.race import RaceStage
from ktui.runs.racing.folder import RaceFolder, RaceRequest
from ktui.runs.runner.deadline import Deadline
from ktui.runs.runner.race.board import Board
from ktui.runs.runner.race.entries import COMPILING, MANY_CALLS, TODAY, Entries, names_of
from ktui.runs.runner.race.failures import ends_the_race, status_of
from ktui.runs.runner.race.track import Track


class Compiling:
    """Fills the build cache and Triton's, from which the worker then loads each variant."""

    def __init__(
        self, folder: RaceFolder, request: RaceRequest, board: Board, track: Track, entries: Entries
    ) -> None:
        self._folder = folder
        self._limit_s = request.patience_s or request.confirming.settings.timeout_s
        self._board = board
        self._track = track
        self._entries = entries
        self._compiled: set[tuple[int, str]] = set()
        self.cores = len(os.sched_getaffinity(0))

    def build(self, variants: Sequence[int]) -> None:
        """Build the variants that have C++. That needs no turn on the card."""
        entries = self._entries
        native = [
            each
            for each in dict.fromkeys(map(entries.origin, variants))
            if is_native(entries.program(each).file) or entries.mentions(each, "cpp_extension")
        ]
        if not native:
            return
        self._board.stage(RaceStage.COMPILING, len(native))
        with self._track.off_the_card(), ThreadPoolExecutor(self.cores) as pool:
            builds = {pool.submit(self._build, each): each for each in native}
            for build in as_completed(builds):
                self._note_built(builds[build], build.result())

    def _build(self, variant: int) -> Problem | None:
        try:
            with self._track.new_link(Deadline(self._limit_s, self._folder.cancel)) as builder:
                builder.calls.build(self._entries.program(variant), self._track.architecture)
        except Invalid as invalid:
            if ends_the_race(invalid):
                raise
            return invalid.problem
        return None

    def autotune_lists(self) -> list[ConfigList]:
        """Return the lists of the autotuned Triton kernels that today's version launches."""
        if not self._track.environment.on_gpu:
            return []
        self._entries.load(TODAY)
        with self._entries.step(TODAY, MANY_CALLS):
            return self._track.worker().survey(TODAY, names_of(self._track.timed_cases))

    def lacking_code(self, variants: Sequence[int], cases: Sequence[Case]) -> list[int]:
        """Return the variants whose Triton kernels `compile` has not met in all these cases."""
        if not self._track.environment.on_gpu:
            return []
        return [
            each
            for each in self._entries.living(variants)
            if any((each, case.name) not in self._compiled for case in cases)
            and self._entries.mentions(each, "triton")
        ]

    def compile(self, variants: Sequence[int], cases: Sequence[Case], leaving: int = 0) -> None:
        """Compile their Triton kernels. Finding out which takes a short turn on the card.

        It does not wait for the last `leaving` variants.
        """
        names = names_of(cases)
        while len(wanted := self.lacking_code(variants, cases)) > leaving:
            self._board.stage(RaceStage.COMPILING, len(wanted))
            generation = self._track.generation
            # Values tend to ascend, and the largest tiles take longest, so those start first.
            for variant in reversed(wanted):
                if self._entries.load(variant):
                    self._survey(variant, names)
                if generation != self._track.generation:
                    break  # What the worker had begun has ended with it.
            else:
                # The first answer loads the reference's libraries, which need not wait.
                self._entries.set_case(self._track.timed_cases[0].name)
                begun = [each for each in wanted if each in self._entries.loaded]
                unfinished = self._await_compilers(begun, leaving)
                self._compiled.update(product(set(wanted) - unfinished, names))

    def _survey(self, variant: int, cases: list[str]) -> None:
        worker, entries = self._track.worker(), self._entries
        entries.loaded[variant].is_pristine = False
        try:
            with self._track.deadline.shortened(entries.patience_s(variant)):
                worker.survey(variant, cases)
        except Invalid as invalid:
            if ends_the_race(invalid):
                raise
            # It may only have missed its kernels' results. It then compiles when it is screened.
            self._compiled.update(product([variant], cases))
            entries.recover(invalid.problem)
            entries.make_pristine(variant)

    def _await_compilers(self, variants: Sequence[int], leaving: int) -> set[int]:
        """Return those that are still being compiled."""
        limit_s, waiting = self._entries.patience_s(TODAY, COMPILING), set(variants)
        with self._track.off_the_card() as worker:
            while len(waiting) > leaving:
                for done in worker.compiled(sorted(waiting), limit_s):
                    waiting.remove(done.variant)
                    self._note_built(done.variant, done.problem)
        return waiting

    def _note_built(self, variant: int, problem: Problem | None) -> None:
        # The confirming run reports what is wrong with today's version.
        if problem and variant != TODAY:
            problem = replace(problem, side=None)
            self._board.fail(variant, status_of(problem, is_building=True), problem)
        self._board.step()
