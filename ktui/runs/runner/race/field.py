"""Compiling, checking and timing variants, so that one that fails takes no other with it."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import product

from ktui.language import tr
from ktui.model.build import is_native
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.model.job import Case, Program, typical_us
from ktui.model.knobs import ConfigList
from ktui.model.race import RaceStage
from ktui.runs.racing.folder import RaceFolder, RaceRequest
from ktui.runs.runner.deadline import Deadline
from ktui.runs.runner.gating import NEEDS_NO_BANDS
from ktui.runs.runner.race.board import Board
from ktui.runs.runner.race.failures import LOSE_THE_WORKER, ends_the_race, status_of
from ktui.runs.runner.race.track import Track

TODAY = 0
"""The number under which today's version is loaded. It is no variant."""

_PATIENCE_S = 15
# These take many times as long as one call. The last is for those that compile in their first.
_GATE_TAKES, _COMPILING_TAKES, _JIT_TAKES = 4, 8, 10
_JIT_COMPILERS = ("torch.compile", "cpp_extension", "cutlass.cute", "tilelang", "helion", "cupy")
# A backward pass that only hands its gradient on launches nothing.
_LEAST_US = 0.1
_ROUNDS_ALONE, _MOST_UNEXPLAINED = 100, 3


class RaceField:
    """The variants on a race's worker. `program_of` gives each one's source, by its number.

    A step in which a variant fails notes that on the board, and returns as if it were not there.
    """

    def __init__(
        self,
        folder: RaceFolder,
        request: RaceRequest,
        board: Board,
        track: Track,
        program_of: Callable[[int], Program],
    ) -> None:
        self._folder = folder
        self._request = request
        self._board = board
        self._track = track
        self._program_of = cache(program_of)
        self._timeout_s = request.confirming.settings.timeout_s
        self._slowest_answer_s = 0.0
        self._unexplained_failures = 0
        self._loaded: set[int] = set()
        self._surveyed: set[int] = set()
        self._compiled: set[tuple[int, str]] = set()
        self._rows: dict[tuple[int, str], list[str]] = {}
        self._codes: dict[tuple[str | None, ...], int] = {}

    def replace_worker(self) -> None:
        """Go on with a worker that has loaded nothing."""
        self._track.replace_worker()
        self._loaded, self._surveyed, self._rows = set(), set(), {}

    def _mentions(self, variant: int, *words: str) -> bool:
        texts = self._program_of(variant).frozen.values()
        return any(word in text for text in texts for word in words)

    def _patience_s(self, variant: int, times: int = 1) -> float:
        if self._request.patience_s:
            return self._request.patience_s
        if self._mentions(variant, *_JIT_COMPILERS):
            times = max(times, _JIT_TAKES)
        return min(times * (_PATIENCE_S + 3 * self._slowest_answer_s), self._timeout_s)

    def living(self, variants: Sequence[int]) -> list[int]:
        """Return those of these variants that have not failed."""
        return [each for each in variants if each == TODAY or not self._board.variant(each).problem]

    @contextmanager
    def running(self, variant: int) -> Iterator[None]:
        """Load a variant, and blame it for what goes wrong in the block."""
        with self._step(variant, _GATE_TAKES):
            if variant not in self._loaded:
                self._track.worker().enter(variant, self._program_of(variant))
                self._loaded.add(variant)
            yield

    @contextmanager
    def _step(self, variant: int, times: int = 1, is_building: bool = False) -> Iterator[None]:
        """Blame a variant for what goes wrong in the block, which may take `times` the patience."""
        self._track.worker()  # Waiting for the card is not the variant's doing.
        try:
            with self._track.deadline.shortened(self._patience_s(variant, times)):
                yield
        except Invalid as invalid:
            if ends_the_race(invalid) or variant == TODAY:
                raise
            problem = replace(invalid.problem, side=None)
            has_crashed = self._recover(problem)
            self._board.fail(variant, status_of(problem, is_building, has_crashed), problem)

    def _recover(self, problem: Problem) -> bool:
        """Make sure of a sound worker, and return whether that took a new one."""
        is_sound = False
        if problem.fault not in LOSE_THE_WORKER:
            with suppress(Invalid), self._track.deadline.shortened(_PATIENCE_S):
                is_sound = self._track.worker().is_usable()
        if not is_sound:
            self.replace_worker()
        return not is_sound

    def _load(self, variant: int) -> bool:
        worker = self._track.worker()
        if variant not in self._loaded:
            # The first import of a large package is far slower than the others.
            with self._step(variant, 1 if self._loaded else _GATE_TAKES, is_building=True):
                worker.enter(variant, self._program_of(variant))
                self._loaded.add(variant)
        return variant in self._loaded

    def keep_only(self, variants: Sequence[int]) -> None:
        """Free the memory of all other variants."""
        self._track.worker().keep_only(list(variants))
        self._loaded.intersection_update(variants)
        self._surveyed.intersection_update(variants)
        self._rows = {key: rows for key, rows in self._rows.items() if key[0] in variants}

    # Compiling

    def build(self, variants: Sequence[int]) -> None:
        """Build the variants that have C++, on all cores. That needs no turn on the card."""
        native = [
            each
            for each in variants
            if is_native(self._program_of(each).file) or self._mentions(each, "cpp_extension")
        ]
        if not native:
            return
        self._board.stage(RaceStage.COMPILING, len(native))
        with self._track.off_the_card(), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            builds = {pool.submit(self._build, each): each for each in native}
            for build in as_completed(builds):
                self._note_built(builds[build], build.result())

    def _build(self, variant: int) -> Problem | None:
        deadline = Deadline(self._request.patience_s or self._timeout_s, self._folder.cancel)
        try:
            with self._track.new_link(deadline) as builder:
                builder.calls.build(self._program_of(variant), self._track.architecture)
        except Invalid as invalid:
            if ends_the_race(invalid):
                raise
            return invalid.problem
        return None

    def autotune_lists(self, cases: Sequence[Case]) -> list[ConfigList]:
        """Return the lists of the autotuned Triton kernels that today's version launches."""
        if not self._track.environment.on_gpu:
            return []
        self._load(TODAY)
        with self._step(TODAY, _GATE_TAKES):
            return self._track.worker().survey(TODAY, [case.name for case in cases])

    def lacking_code(self, variants: Sequence[int], cases: Sequence[Case]) -> list[int]:
        """Return the variants whose Triton kernels `compile` has not met in all these cases."""
        if not self._track.environment.on_gpu:
            return []
        return [
            each
            for each in self.living(variants)
            if any((each, case.name) not in self._compiled for case in cases)
            and self._mentions(each, "triton")
        ]

    def compile(self, variants: Sequence[int], cases: Sequence[Case]) -> None:
        """Compile their Triton kernels on all cores, while others may have the card."""
        names = [case.name for case in cases]
        while wanted := self.lacking_code(variants, cases):
            self._board.stage(RaceStage.COMPILING, len(wanted))
            generation = self._track.generation
            for variant in wanted:
                if self._load(variant):
                    self._survey(variant, names)
                if generation != self._track.generation:
                    break  # What the worker had begun has ended with it.
            else:
                self._await_compilers([each for each in wanted if each in self._surveyed])
                self._compiled.update(product(wanted, names))

    def _survey(self, variant: int, cases: list[str]) -> None:
        worker = self._track.worker()
        try:
            with self._track.deadline.shortened(self._patience_s(variant)):
                worker.survey(variant, cases)
        except Invalid as invalid:
            if ends_the_race(invalid):
                raise
            # It may only have missed its kernels' results. It then compiles when it is screened.
            self._compiled.update(product([variant], cases))
            self._recover(invalid.problem)
            self._loaded.discard(variant)
        else:
            self._surveyed.add(variant)

    def _await_compilers(self, waiting: list[int]) -> None:
        limit_s = self._patience_s(TODAY, _COMPILING_TAKES)
        with self._track.off_the_card() as worker:
            while waiting:
                for done in worker.compiled(waiting, limit_s):
                    waiting.remove(done.variant)
                    self._note_built(done.variant, done.problem)

    def _note_built(self, variant: int, problem: Problem | None) -> None:
        # The confirming run reports what is wrong with today's version.
        if problem and variant != TODAY:
            problem = replace(problem, side=None)
            self._board.fail(variant, status_of(problem, is_building=True), problem)
        self._board.step()

    # Checking

    def screen(self, variants: Sequence[int], cases: Sequence[Case]) -> None:
        """Check on one draw of each case those variants that this worker has not yet checked."""
        while todo := self._unscreened(variants, cases):
            self._board.stage(RaceStage.SCREENING, len(todo))
            for variant, case in todo:
                if not self._board.variant(variant).problem:
                    self._screen(variant, case)
                self._board.step()

    def _unscreened(self, variants: Sequence[int], cases: Sequence[Case]) -> list[tuple[int, str]]:
        """Case by case, as the worker holds one answer at a time."""
        pairs = [(variant, case.name) for case in cases for variant in self.living(variants)]
        return [pair for pair in pairs if pair not in self._rows]

    def _screen(self, variant: int, case: str) -> None:
        worker, start = self._track.worker(), time.monotonic()
        with self._track.deadline.shortened(self._timeout_s):
            worker.set_case(case)
        self._slowest_answer_s = max(self._slowest_answer_s, time.monotonic() - start)
        if not self._load(variant):
            return
        with self._step(variant):
            try:
                self._rows[variant, case] = worker.screen(variant)
            except Invalid as invalid:
                if not self._deserves_another_try(variant, invalid.problem):
                    raise invalid.within(case=case) from invalid

    def _deserves_another_try(self, variant: int, problem: Problem) -> bool:
        """Whether ktui's own doing may have caused this. If so, that is undone."""
        if NEEDS_NO_BANDS in problem.message and self._track.with_bands:
            self._track.with_bands = False
            self.replace_worker()
            return True
        # What it has kept from the survey, such as a CUDA graph, lacks its kernels.
        is_wrong = problem.fault in (Fault.MISMATCH, Fault.UNWRITTEN, Fault.CONSTANT)
        if is_wrong and variant in self._surveyed:
            self._surveyed.discard(variant)
            self._loaded.discard(variant)
            self._rows = {key: rows for key, rows in self._rows.items() if key[0] != variant}
            return True
        return False

    def rows_of(self, variant: int, cases: Sequence[Case]) -> list[str]:
        """Return the passes that a screened variant can be timed in."""
        return [row for case in cases for row in self._rows[variant, case.name]]

    def merge(self, variants: Sequence[int], cases: Sequence[Case]) -> None:
        """Let the first variant of each code stand for the others. Today's comes first."""
        for variant in sorted(variants, key=lambda each: not self._board.variant(each).is_today):
            self.screen([variant], cases)
            if self._board.variant(variant).problem:
                continue
            worker = self._track.worker()
            with self._step(variant):
                if missing := set(self._board.rows).difference(self.rows_of(variant, cases)):
                    message = tr("it has no {row}, which the others have.", row=min(missing))
                    raise Invalid(Problem(Fault.GRADIENT, message))
                codes = tuple(worker.identify(variant, row) for row in self._board.rows)
                twin = self._codes.get(codes)
                if twin and twin != variant and twin in self._board.entered:
                    self._board.merge(variant, twin)
                elif all(codes):
                    self._codes[codes] = variant

    def gate(self, variant: int, cases: Sequence[Case]) -> None:
        """Put a variant through the whole gate."""
        if not self._load(variant):
            return
        worker = self._track.worker()
        with self._step(variant, _GATE_TAKES):
            worker.promote(variant)
            for case in cases:
                try:
                    worker.check(Side.CANDIDATE, case.name)
                except Invalid as invalid:
                    raise invalid.within(case=case.name) from invalid
            self._board.note_gated(variant)

    # Timing

    def heat(
        self, row: str, variants: Sequence[int], rounds: int, cases: Sequence[Case]
    ) -> dict[int, float] | None:
        """Time variants in shuffled rounds. If one fails, there are no times for any."""
        self.screen(variants, cases)
        if self.living(variants) != list(variants):
            return None
        if self._board.race.stage is not RaceStage.RACING:
            self._board.stage(RaceStage.RACING)
        worker = self._track.worker()
        try:
            with self._track.deadline.shortened(self._patience_s(variants[0], _GATE_TAKES)):
                times = worker.heat(row, list(variants), rounds)
        except Invalid as invalid:
            if ends_the_race(invalid):
                raise
            self._recover(invalid.problem)
            self._find_culprit(row, variants, cases, invalid)
            return None
        typical = (max(typical_us(each), _LEAST_US) for each in times)
        return dict(zip(variants, typical, strict=True))

    def _find_culprit(
        self, row: str, variants: Sequence[int], cases: Sequence[Case], failure: Invalid
    ) -> None:
        """Run each variant of a heat that has failed by itself, up to the first that fails so."""
        for variant in variants:
            self.screen([variant], cases)
            if self.living([variant]):
                with self.running(variant):
                    self._track.worker().heat(row, [variant], _ROUNDS_ALONE)
            if not self.living([variant]):
                return
        self._unexplained_failures += 1
        if self._unexplained_failures == _MOST_UNEXPLAINED:
            cause = tr("That has happened in several heats, and to no variant alone.")
            raise Invalid(replace(failure.problem, side=None).adding(cause))
