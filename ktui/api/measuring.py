"""Starting a run: the gate, a paired benchmark or a profile. Each function returns at once."""

from collections.abc import Mapping
from typing import Literal, TypedDict, Unpack

from ktui.api.arguments import AnyPath, checks_arguments, converted, existing_folder
from ktui.api.runs import RunHandle
from ktui.language import tr
from ktui.loop.edits.patches import repeat_warning, unacknowledged_repeats
from ktui.loop.measure import starting
from ktui.loop.measure.baselines import baseline_path, read_baseline, save_baseline
from ktui.loop.measure.linting import lint_paths
from ktui.loop.state import KernelState
from ktui.project.config import Kernel
from ktui.project.overrides import Overrides

__all__ = [
    "baseline_path",
    "bench",
    "check",
    "collect_profile",
    "compare",
    "lint_paths",
    "read_baseline",
    "repeat_warnings",
    "save_baseline",
]


class RunOptions(TypedDict, total=False):
    """What one run may set otherwise than `ktui.toml` does. Each is the flag of the same name.

    `timed_pass` is `--pass`. `bar` is in percent, and `budget` and `timeout` are in seconds.
    """

    timer: Literal["cupti", "events"] | None
    cache: Literal["cold", "warm"] | None
    regime: Literal["burst", "sustained"] | None
    timed_pass: Literal["forward", "backward", "both"] | None
    profiler: Literal["auto", "ncu", "torch"] | None
    bar: float | None
    budget: float | None
    timeout: float | None
    seed: int | None
    local: bool


@checks_arguments
def compare(
    baseline: str,
    candidate: str,
    *,
    spec: AnyPath,
    folder: AnyPath = ".",
    full: bool = False,
    problem: Mapping[str, object] | None = None,
    **options: Unpack[RunOptions],
) -> RunHandle:
    """Check and time two kernels, each `FILE:FUNCTION` or `FILE:FUNCTION@REV`.

    It needs no project. Paths are relative to `folder`. `problem` has the keys of a kernel's
    `problem` table in `ktui.toml`.
    """
    started = starting.start_comparison(
        existing_folder(folder),
        baseline,
        candidate,
        str(spec),
        _options(options),
        full=full,
        overrides=converted(problem or {}, Overrides, "problem"),
    )
    return RunHandle(started)


@checks_arguments
def check(kernel: Kernel, *, sanitize: bool = False, **options: Unpack[RunOptions]) -> RunHandle:
    """Put the working tree through the correctness gate, on every case of the spec.

    `sanitize` also runs compute-sanitizer on its small cases.
    """
    return RunHandle(starting.start_check(kernel, _options(options), sanitize=sanitize))


@checks_arguments
def bench(
    kernel: Kernel,
    *,
    full: bool = False,
    baseline: str | None = None,
    against: str | None = None,
    sudo: bool = False,
    **options: Unpack[RunOptions],
) -> RunHandle:
    """Check the working tree, then time it against itself without the change.

    It is timed against the named `baseline`, or the git revision `against`, if one is given.
    `full` adds the spec's tiers and a profile, for which `sudo` runs ncu as root.
    """
    started = starting.start_bench(
        kernel, _options(options), full=full, named_baseline=baseline, against=against, sudo=sudo
    )
    return RunHandle(started)


@checks_arguments
def collect_profile(
    kernel: Kernel, *, sudo: bool = False, **options: Unpack[RunOptions]
) -> RunHandle:
    """Check the working tree, then profile its representative case.

    The finished run's `profile` is the id of the evidence. `sudo` runs ncu as root, and needs a
    login to sudo that is still valid.
    """
    return RunHandle(starting.start_profile(kernel, _options(options), sudo=sudo))


def repeat_warnings(kernel: Kernel) -> list[str]:
    """Say which abandoned edits the working tree makes again, to ask before it is measured."""
    return [repeat_warning(each) for each in unacknowledged_repeats(KernelState.of(kernel))]


def _options(given: RunOptions) -> starting.Options:
    # NumPy's numbers, as they come out of a table, turn into Python's.
    plain = {
        name: value.item() if hasattr(value, "item") else value for name, value in given.items()
    }
    return converted(plain, starting.Options, tr("options"))
