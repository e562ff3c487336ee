"""Checking and timing a race's variants."""

from collections.abc import Sequence
from dataclasses import replace

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.model.job import typical_us
from ktui.model.race import RaceStage, VariantStatus
from ktui.runs.runner.gating import NEEDS_NO_BANDS
from ktui.runs.runner.race.board import Board
from ktui.runs.runner.race.entries import MANY_CALLS, Entries
from ktui.runs.runner.race.failures import LOSE_THE_WORKER, ends_the_race, status_of
from ktui.runs.runner.race.track import Track

# A backward pass that only hands its gradient on launches nothing.
_LEAST_US = 0.1
_ROUNDS_ALONE, _MOST_UNEXPLAINED = 100, 3


class RaceField:
    """The steps of a race that run variants. One that fails is noted on the board."""

    def __init__(self, board: Board, track: Track, entries: Entries) -> None:
        self._board = board
        self._track = track
        self._entries = entries
        self._unexplained_failures = 0
        self._codes: dict[tuple[str | None, ...], int] = {}

    def screen(self, variants: Sequence[int]) -> None:
        """Check on one draw of each case those variants that this worker has not yet checked."""
        while todo := self._unscreened(variants):
            self._board.stage(RaceStage.SCREENING, len(todo))
            for variant, case in todo:
                if not self._board.variant(variant).problem:
                    self._screen(variant, case)
                self._board.step()

    def _unscreened(self, variants: Sequence[int]) -> list[tuple[int, str]]:
        """Case by case, as the worker holds one answer at a time."""
        loaded = self._entries.loaded
        return [
            (variant, case.name)
            for case in self._track.timed_cases
            for variant in self._entries.living(variants)
            if variant not in loaded or case.name not in loaded[variant].rows
        ]

    def _screen(self, variant: int, case: str) -> None:
        self._entries.set_case(case)
        if not self._entries.load(variant):
            return
        needs_a_gpu = None
        with self._entries.step(variant):
            try:
                self._entries.loaded[variant].rows[case] = self._track.worker().screen(variant)
            except Invalid as invalid:
                if invalid.problem.fault is Fault.SETUP and not self._track.environment.on_gpu:
                    needs_a_gpu = replace(invalid.problem, side=None)
                elif not self._deserves_another_try(variant, invalid.problem):
                    raise invalid.within(case=case) from invalid
        if needs_a_gpu:
            raise Invalid(needs_a_gpu)  # Outside the step, as it is no fault of the variant's.

    def _deserves_another_try(self, variant: int, problem: Problem) -> bool:
        """Whether ktui's own doing may have caused this. If so, that is undone."""
        entries = self._entries
        if NEEDS_NO_BANDS in problem.message and self._track.with_bands:
            self._track.with_bands = False
            entries.replace_worker()
            return True
        if entries.loaded[variant].is_pristine or problem.fault in LOSE_THE_WORKER:
            return False
        # It may have kept something from a skipped launch or another variant, such as a graph.
        may_be_stale = status_of(problem) in (VariantStatus.WRONG, VariantStatus.RAISED)
        if may_be_stale and self._track.worker().is_usable():
            entries.make_pristine(variant)
            return True
        return False

    def rows_of(self, variant: int) -> list[str]:
        """Return the passes that a screened variant can be timed in."""
        rows = self._entries.loaded[variant].rows
        return [row for case in self._track.timed_cases for row in rows[case.name]]

    def merge(self, variants: Sequence[int]) -> None:
        """Of the variants that have the same code, let the smallest edit stand for all."""
        for variant in sorted(variants, key=self._board.edit_size):
            self.screen([variant])
            if self._board.variant(variant).problem:
                continue
            worker = self._track.worker()
            with self._entries.step(variant):
                if missing := set(self._board.rows).difference(self.rows_of(variant)):
                    message = tr("it has no {row}, which the others have.", row=min(missing))
                    raise Invalid(Problem(Fault.GRADIENT, message))
                codes = tuple(worker.identify(variant, row) for row in self._board.rows)
                if all(codes):
                    self._merge_by_code(variant, codes)

    def _merge_by_code(self, variant: int, codes: tuple[str | None, ...]) -> None:
        board, twin = self._board, self._codes.get(codes)
        if twin and twin != variant and twin in board.entered:
            variant, larger = sorted((twin, variant), key=board.edit_size)
            board.merge(larger, variant)
        self._codes[codes] = variant

    def gate(self, variant: int) -> None:
        """Put a variant through the whole gate."""
        self._entries.make_pristine(variant)
        if not self._entries.load(variant):
            return
        worker = self._track.worker()
        with self._entries.step(variant, MANY_CALLS):
            worker.promote(variant)
            for case in self._track.gated_cases:
                try:
                    worker.check(Side.CANDIDATE, case.name)
                except Invalid as invalid:
                    raise invalid.within(case=case.name) from invalid
            self._board.note_gated(variant)

    def heat(self, row: str, variants: Sequence[int], rounds: int) -> dict[int, float] | None:
        """Time variants in shuffled rounds. If one fails, there are no times for any."""
        self.screen(variants)
        if self._entries.living(variants) != list(variants):
            return None
        if self._board.race.stage is not RaceStage.RACING:
            self._board.stage(RaceStage.RACING)
        worker = self._track.worker()
        try:
            with self._track.deadline.shortened(self._entries.patience_s(variants[0], MANY_CALLS)):
                times = worker.heat(row, list(variants), rounds)
        except Invalid as invalid:
            if ends_the_race(invalid):
                raise
            self._entries.recover(invalid.problem)
            self._find_culprit(row, variants, invalid)
            return None
        typical = (max(typical_us(each), _LEAST_US) for each in times)
        return dict(zip(variants, typical, strict=True))

    def _find_culprit(self, row: str, variants: Sequence[int], failure: Invalid) -> None:
        """Run each variant of a heat that has failed by itself, up to the first that fails so."""
        for variant in variants:
            self.screen([variant])
            if self._entries.living([variant]):
                with self._entries.running(variant):
                    self._track.worker().heat(row, [variant], _ROUNDS_ALONE)
            if not self._entries.living([variant]):
                return
        self._unexplained_failures += 1
        if self._unexplained_failures == _MOST_UNEXPLAINED:
            cause = tr("That has happened in several heats, and to no variant alone.")
            raise Invalid(replace(failure.problem, side=None).adding(cause))
