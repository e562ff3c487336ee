"""Which runs can be compared. Nothing else decides that.

How much must be alike depends on what is compared:

- Figures of two runs need the same `Setup`, as any part of it moves a time.
- A named baseline is timed again in each run, so it needs only the same device and method.
- Evidence only motivates a hypothesis, so it needs the same device and spec.
"""

from dataclasses import dataclass

from ktui.model import figures
from ktui.model.job import Environment, Regime
from ktui.model.run import Run, Version

Source = tuple[str, ...]
"""Tells one version of a kernel from another: its hash, then the hash of each file."""


@dataclass(frozen=True)
class Setup:
    """All that a run's times depend on, besides the kernel.

    `environment` names the device, the software, the timer, the cache mode and the regime.
    """

    environment: str
    spec_hash: str
    sustained_cases: tuple[str, ...] = ()

    def __str__(self) -> str:
        parts = [self.environment, f"spec {self.spec_hash}"]
        parts += [f"{case} sustained" for case in self.sustained_cases]
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Difference:
    """One thing that an earlier run had otherwise, in words."""

    then: str
    now: str


def setup_of(run: Run) -> Setup:
    """Two runs' figures can be compared if this is equal."""
    environment = figures.environment(run.environment) if run.environment else ""
    sustained = tuple(case.name for case in run.cases if case.regime is Regime.SUSTAINED)
    return Setup(environment, run.spec.source_hash, sustained)


def source_of(version: Version) -> Source:
    """Identify a version. Its hash alone leaves out the files that it reads only when it runs."""
    return version.source_hash, *sorted(version.files.values())


def device_difference(then: Environment, now: Environment) -> Difference | None:
    """Compare the cards' models. Two cards of one model count as the same device."""
    if then.name == now.name:
        return None
    return Difference(then.name, now.name)


def method_difference(then: Environment, now: Environment) -> Difference | None:
    """Compare the timer, the regime and the cache mode, as far as `now` has them."""
    choices = [(then.timer, now.timer), (then.regime, now.regime), (then.cache, now.cache)]
    if now.regime is Regime.SUSTAINED:
        choices.pop()  # Long turns never flush the cache.
    for before, after in choices:
        if after is not None and after != before:
            return Difference(before.value if before else str(None), after.value)
    return None
