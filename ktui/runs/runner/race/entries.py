"""Loading variants into a race's worker, so that one that fails takes no other with it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache

from ktui.model.gate import Invalid, Problem, Side
from ktui.model.job import Case, Program
from ktui.model.knobs import KnobSetting
from ktui.runs.racing.folder import RaceRequest
from ktui.runs.runner.race.board import Board
from ktui.runs.runner.race.failures import LOSE_THE_WORKER, ends_the_race, status_of
from ktui.runs.runner.race.programs import Programs
from ktui.runs.runner.race.track import Track

TODAY = 0
"""The number under which today's version is loaded. It is no variant."""

_PATIENCE_S = 15
# These take many times as long as one call. The last is for those that compile in their first.
MANY_CALLS, COMPILING, _JIT_CALL = 4, 8, 10
_JIT_COMPILERS = ("torch.compile", "cpp_extension", "cutlass.cute", "tilelang", "helion", "cupy")


@dataclass
class LoadedVariant:
    """What the worker holds of a variant. `rows` are the passes of each case that it has passed."""

    is_pristine: bool
    """Whether it has modules of its own, and none of its launches has ever been skipped."""
    rows: dict[str, list[str]] = field(default_factory=dict)


class Entries:
    """The variants on a race's worker, by their numbers.

    A step in which a variant fails notes that on the board, and returns as if it were not there.
    """

    def __init__(
        self,
        request: RaceRequest,
        board: Board,
        track: Track,
        programs: Programs,
        setting_of: Callable[[int], KnobSetting],
    ) -> None:
        self._request = request
        self._board = board
        self._track = track
        self._programs = programs
        self._setting_of = cache(setting_of)
        self.program = cache(self._program)
        self.loaded: dict[int, LoadedVariant] = {}
        self._kept_apart: set[int] = set()
        self._slowest_answer_s = 0.0

    def _program(self, variant: int) -> Program:
        if variant == TODAY:
            return self._programs.today
        return self._programs.to_race(self._setting_of(variant), str(variant))

    def origin(self, variant: int) -> int:
        """Return `TODAY` for a variant that differs from it in autotune lists alone."""
        if variant == TODAY:
            return TODAY
        setting = self._setting_of(variant)
        return variant if setting.values or setting.file else TODAY

    def mentions(self, variant: int, *words: str) -> bool:
        """Whether a variant's source has one of these words."""
        texts = self.program(self.origin(variant)).frozen.values()
        return any(word in text for text in texts for word in words)

    def living(self, variants: Sequence[int]) -> list[int]:
        """Return those of these variants that have not failed."""
        return [each for each in variants if each == TODAY or not self._board.variant(each).problem]

    # Loading

    def load(self, variant: int) -> bool:
        """Load a variant unless the worker has it, and return whether it then has."""
        self._track.worker()
        if variant in self.loaded:
            return True
        differs_in_lists_alone = variant != self.origin(variant)
        may_share = differs_in_lists_alone and variant not in self._kept_apart
        if may_share:
            self.load(TODAY)
        # The first import of a large package is far slower than the others.
        with self.step(variant, 1 if self.loaded else MANY_CALLS, is_building=True):
            is_shared = may_share and self._share_today(variant)
            if not is_shared:
                self._track.worker().enter(variant, self.program(variant))
            self.loaded[variant] = LoadedVariant(is_pristine=not is_shared)
        return variant in self.loaded

    def _share_today(self, variant: int) -> bool:
        """Importing a large package again would take longer than compiling the variant."""
        lists, cases = self._setting_of(variant).lists, self._track.timed_cases
        return self._track.worker().enter_beside(variant, TODAY, list(lists), names_of(cases))

    def make_pristine(self, variant: int) -> None:
        """Have a variant loaded anew, from the very source that would be written."""
        self._kept_apart.add(variant)
        if variant in self.loaded and not self.loaded[variant].is_pristine:
            del self.loaded[variant]

    def keep_only(self, variants: Sequence[int]) -> None:
        """Free the memory of all other variants."""
        self._track.worker().keep_only(list(variants))
        self.loaded = {each: self.loaded[each] for each in self.loaded if each in variants}

    def set_case(self, case: str) -> None:
        """Have the worker compute the answer that variants are screened against."""
        worker, start = self._track.worker(), time.monotonic()
        with self._track.deadline.shortened(self._request.confirming.settings.timeout_s):
            worker.set_case(case)
        self._slowest_answer_s = max(self._slowest_answer_s, time.monotonic() - start)

    # Failing

    def patience_s(self, variant: int, times: int = 1) -> float:
        """Return how long a step may take that is like so many calls."""
        if self._request.patience_s:
            return self._request.patience_s
        if self.mentions(variant, *_JIT_COMPILERS):
            times = max(times, _JIT_CALL)
        call_s = _PATIENCE_S + 3 * self._slowest_answer_s
        return min(times * call_s, self._request.confirming.settings.timeout_s)

    @contextmanager
    def step(self, variant: int, times: int = 1, is_building: bool = False) -> Iterator[None]:
        """Blame a variant for what goes wrong in the block, which may take `times` the patience."""
        self._track.worker()  # Waiting for the card is not the variant's doing.
        try:
            with self._track.deadline.shortened(self.patience_s(variant, times)):
                yield
        except Invalid as invalid:
            if ends_the_race(invalid):
                raise
            if variant == TODAY:
                raise Invalid(replace(invalid.problem, side=Side.BASELINE)) from invalid
            problem = replace(invalid.problem, side=None)
            has_crashed = self.recover(problem)
            self._board.fail(variant, status_of(problem, is_building, has_crashed), problem)

    @contextmanager
    def running(self, variant: int) -> Iterator[None]:
        """A step of many calls. A variant that the worker has lost is loaded as part of it."""
        with self.step(variant, MANY_CALLS):
            if variant not in self.loaded:
                self._track.worker().enter(variant, self.program(variant))
                self.loaded[variant] = LoadedVariant(is_pristine=True)
            yield

    def recover(self, problem: Problem) -> bool:
        """Make sure of a sound worker, and return whether that took a new one."""
        is_sound = False
        if problem.fault not in LOSE_THE_WORKER:
            with suppress(Invalid), self._track.deadline.shortened(_PATIENCE_S):
                is_sound = self._track.worker().is_usable()
        if not is_sound:
            self.replace_worker()
        return not is_sound

    def replace_worker(self) -> None:
        """Go on with a worker that has loaded nothing."""
        self._track.replace_worker()
        self.loaded = {}


def names_of(cases: Sequence[Case]) -> list[str]:
    """Return the cases' names."""
    return [case.name for case in cases]
