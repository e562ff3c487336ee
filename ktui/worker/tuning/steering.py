"""Steering `triton.autotune` and its subclasses: ktui chooses each config, for each case.

Triton still prunes the configs, runs their hooks and keeps the choice. Only the times that it
chooses by are ktui's.
"""

import hashlib
import inspect
import math
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ktui.model.job import Cache, Timer
from ktui.model.launch import Pin
from ktui.worker import preloading
from ktui.worker.gate.allocations import allocating_with
from ktui.worker.launches import triton_launches
from ktui.worker.timing.clocks import racing_clock
from ktui.worker.tuning.race import race

Standings = dict[str, float]
"""The microseconds of each config that fits the card, by its text. The chosen one comes first."""

# A config this close to the fastest is its equal, and is chosen if the other side has it.
_TIE = 1.005
_MOST_COMPILERS = 16
_USUAL_OPTIONS = {"num_ctas": 1}


@dataclass
class _Steering:
    races: dict[str, Standings] = field(default_factory=dict)
    """By a hash of all that was launched, so that equal code gets an equal config."""
    chosen: set[tuple[str | None, str, str]] = field(default_factory=set)
    """Each choice so far, as its case, kernel and config."""
    side: "Tuners | None" = None
    timer: Timer | None = None
    cache: Cache = Cache.COLD
    is_timing: bool = False


steering = _Steering()


class Tuners:
    """One side's autotuned kernels. Enter it to run the side.

    While it runs, the autotuners in `lists` have those configs in place of their own.
    """

    def __init__(self, lists: Mapping[Any, list[Any]] | None = None) -> None:
        self.case: str | None = None
        self.lists = lists or {}
        self._caches: dict[tuple[str | None, object], dict[object, object]] = {}
        self._pins: defaultdict[str | None, list[tuple[object, Pin]]] = defaultdict(list)
        self._given: dict[str | None, dict[str, str]] = {}
        self._is_first_call = False

    def __enter__(self) -> None:
        self._outer, steering.side = steering.side, self
        self._own_lists = {tuner: tuner.configs for tuner in self.lists}
        for tuner, configs in self.lists.items():
            tuner.configs = configs

    def __exit__(self, *_: object) -> None:
        for tuner, configs in self._own_lists.items():
            tuner.configs = configs
        steering.side = self._outer
        _asked.launch = None  # It holds the launch's tensors.

    @contextmanager
    def first_call(self) -> Iterator[None]:
        """Mark the block as a case's first call, in which a kernel may be tuned more than once."""
        self._is_first_call = True
        try:
            yield
        finally:
            self._is_first_call = False

    def pins(self, case: str) -> tuple[Pin, ...]:
        """Return the configs chosen in this case, with those that were chosen on import."""
        return tuple(dict.fromkeys(pin for _, pin in (*self._pins[None], *self._pins[case])))

    def pin(self, pins: Iterable[Pin]) -> None:
        """Use these configs in this case, as another process has chosen them."""
        self._given[self.case] = {pin.kernel: pin.config for pin in pins}

    def cache_of(self, tuner: object, preset: dict[object, object]) -> dict[object, object]:
        """The tuner's choices for this case. They start from those that it made on import."""
        if self.case is None:
            return preset
        if (self.case, tuner) not in self._caches:
            self._caches[self.case, tuner] = dict(preset)
        return self._caches[self.case, tuner]

    def choose(self, tuning: "_Tuning") -> Standings:
        """Return the standings for a launch, and pin the config that leads them."""
        pinned = [pin.config for tuner, pin in self._pins[self.case] if tuner is tuning.tuner]
        usable = [text for text in pinned if text in tuning.configs]
        # A key that depends on the values keeps its pin, and no race falls inside a timed call.
        if usable and not self._is_first_call:
            return tuning.first_that_fits([usable[-1]])
        if self.case in self._given:
            given = self._given[self.case].get(tuning.name)
            standings = tuning.first_that_fits(
                sorted(tuning.configs, key=lambda text: text != given)
            )
        elif steering.is_timing or tuning.is_interpreted:
            standings = tuning.first_that_fits(list(tuning.configs))
        else:
            standings = self._raced(tuning)
        if standings:
            pin = Pin(tuning.name, next(iter(standings)), len(tuning.configs))
            self._pins[self.case].append((tuning.tuner, pin))
            steering.chosen.add((self.case, pin.kernel, pin.config))
        return standings

    def _raced(self, tuning: "_Tuning") -> Standings:
        tuning.compile_all()
        calls, identity = tuning.launch_each()
        if len(calls) < 2:
            return dict.fromkeys(calls, 0.0)
        key = f"{self.case} {identity}"
        if identity and key in steering.races:
            return steering.races[key]
        with allocating_with(None), racing_clock(steering.timer, steering.cache) as clock:
            standings = race(calls, clock)
        fastest = min(standings.values())
        for text, time_us in standings.items():
            if time_us <= _TIE * fastest and (self.case, tuning.name, text) in steering.chosen:
                standings = {text: time_us} | standings
                break
        steering.races[key] = standings
        return standings


class _Tuning:
    """One launch of an autotuned kernel for which no config has been chosen."""

    def __init__(self, tuner: Any, arguments: Sequence[object], keywords: dict[str, Any]) -> None:
        self.tuner = tuner
        self.name: str = tuner.base_fn.__name__
        self._arguments = arguments
        self._keywords = keywords
        self.configs = {_text(config): config for config in tuner.prune_configs(keywords)}

    @property
    def is_interpreted(self) -> bool:
        inner = self.tuner.fn
        while not inspect.isfunction(inner.fn):
            inner = inner.fn
        return type(inner).__name__ == "InterpretedFunction"

    def compile_all(self) -> None:
        """On all cores. What fails here fails again when it is launched, and is judged then."""
        # A config's hook may change the arguments that it is compiled for.
        configs = [config for config in self.configs.values() if not config.pre_hook]
        threads = min(_MOST_COMPILERS, len(os.sched_getaffinity(0)))
        # The first also sets up what the kernel's compilations share.
        for config in configs[:1]:
            self._compile(config)
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(self._compile, configs[1:]))

    def _compile(self, config: Any) -> None:
        with suppress(Exception):
            keywords = {**self._keywords, **config.all_kwargs(), "warmup": True}
            self.tuner.fn.run(*self._arguments, **keywords)

    def launch_each(self) -> tuple[dict[str, Callable[[], object]], str | None]:
        """A call for each config that fits, and a hash of all that they launch, if it is known."""
        calls, launched = {}, []
        for text in sorted(self.configs):
            with triton_launches() as launches:
                call = self._launch(text)
            if call:
                calls[text] = call
                launched.append((text, [(each.launch, each.signature) for each in launches]))
        is_known = all(each and all(launch.code for launch, _ in each) for _, each in launched)
        return calls, hashlib.sha256(repr(launched).encode()).hexdigest() if is_known else None

    def first_that_fits(self, texts: list[str]) -> Standings:
        return next(({text: 0.0} for text in texts if self._launch(text)), {})

    def _launch(self, text: str) -> Callable[[], object] | None:
        """Launch a config as Triton does to time it. Returns that call, unless it does not fit."""
        calls = []

        def once(call: Callable[[], object], **_: object) -> list[float]:
            call()
            calls.append(call)
            return [0.0, 0.0, 0.0]

        own = vars(self.tuner)
        usual = {"do_bench": own["do_bench"]} if "do_bench" in own else {}
        own["do_bench"] = once
        try:
            _plain["_bench"](
                self.tuner, *self._arguments, config=self.configs[text], **self._keywords
            )
        finally:
            del own["do_bench"]
            own.update(usual)
        return calls[0] if calls else None


def _text(config: Any) -> str:
    options = config.all_kwargs().items()
    return ", ".join(
        f"{name}={getattr(value, '__name__', value)}"
        for name, value in options
        if name not in _USUAL_OPTIONS or value != _USUAL_OPTIONS[name]
    )


@dataclass
class _Asked:
    """The launch that Triton is asking about, by the `nargs` that it makes anew for each."""

    launch: object = None
    standings: Standings = field(default_factory=dict)


_asked = _Asked()
_plain: dict[str, Any] = {}


@cache
def steer_triton() -> None:
    """Take over Triton's autotuner, at once or as soon as a program imports it."""
    preloading.after_each_import(_intercept)
    _intercept()


def _intercept() -> None:
    autotuner: Any = getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None)
    # Before 3.2, Triton's timer cannot be replaced. Its tuner then counts as any other.
    if _plain or not autotuner or "do_bench" not in inspect.signature(autotuner).parameters:
        return
    _plain["_bench"] = autotuner._bench
    _plain["check_disk_cache"] = getattr(autotuner, "check_disk_cache", None)
    autotuner._bench = _bench
    autotuner.check_disk_cache = _check_disk_cache
    autotuner.cache = property(_read_cache, _write_cache)


def _bench(tuner: Any, *arguments: object, config: Any, **keywords: Any) -> Any:
    """The median and two quantiles in milliseconds, as Triton asks for each config in turn."""
    side = steering.side
    if side is None and os.environ.get("TRITON_INTERPRET") != "1":
        return _plain["_bench"](tuner, *arguments, config=config, **keywords)
    if _asked.launch is not tuner.nargs:
        _asked.standings = (side or Tuners()).choose(_Tuning(tuner, arguments, keywords))
        _asked.launch = tuner.nargs
    return [_milliseconds(_asked.standings, _text(config))] * 3


def _milliseconds(standings: Standings, text: str) -> float:
    if text not in standings:
        return math.inf
    chosen, least = next(iter(standings.items()))
    if text == chosen:
        return least / 1000
    return max(standings[text] / 1000, math.nextafter(least / 1000, math.inf))


def _check_disk_cache(tuner: Any, key: object, configs: object, tune: Callable[[], None]) -> Any:
    """A choice on disk was made by another clock, and perhaps for only one of the sides."""
    if steering.side is None:
        return _plain["check_disk_cache"](tuner, key, configs, tune)
    tune()
    return False


def _read_cache(tuner: object) -> object:
    preset = vars(tuner)["cache"]
    # A subclass may keep its choices in something else, such as a database.
    if steering.side is None or type(preset) is not dict:
        return preset
    return steering.side.cache_of(tuner, preset)


def _write_cache(tuner: object, preset: object) -> None:
    vars(tuner)["cache"] = preset
