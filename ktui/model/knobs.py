"""What a race can vary in a kernel's source. The worker imports this too."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, final

KnobValue = bool | int | float | str
"""Text is a name such as `tl.float32`, or a string where the knob holds one."""

AS_IS = "as-is"
"""The value that leaves a computed knob as the source has it."""


class KnobKind(str, Enum):
    """How the source states a knob's value."""

    CONSTANT = "constant"
    DEFAULT = "default"
    ARGUMENT = "argument"
    LAUNCH = "launch"
    CONFIG = "config"
    CONSTEXPR = "constexpr"
    DEFINE = "define"
    TEMPLATE = "template"


@final
@dataclass(frozen=True)
class Knob:
    """A value in the source that can be replaced.

    `today` is its text, which is empty where the source leaves it out or unpacks it.
    `proposed` are the values that ktui would try, if it is likely to bear on the speed alone.
    A `CONFIG` knob is a key of the autotune list of the kernel `tuner`, whose name it has
    after its last dot.
    """

    name: str
    kind: KnobKind
    file: str
    line: int
    today: str = ""
    proposed: tuple[KnobValue, ...] = ()
    tuner: str | None = None
    is_computed: bool = False


@final
@dataclass(frozen=True)
class TunerConfig:
    """A `triton.Config`, at `index` in its list.

    `options` are `num_warps` and its kin. `hook` is the global name of its `pre_hook`.
    One that is not `is_literal` holds something that cannot be written as source.
    """

    index: int
    keywords: dict[str, Any]
    options: dict[str, Any]
    hook: str | None = None
    is_literal: bool = True


@final
@dataclass(frozen=True)
class ConfigList:
    """The autotune list of the Triton kernel `tuner`, which `file` defines."""

    file: str
    tuner: str
    configs: tuple[TunerConfig, ...]
    length_today: int = 0


@final
@dataclass(frozen=True)
class KnobSetting:
    """An edit of a kernel: knobs' values, new autotune lists, and a file in place of its own."""

    values: dict[str, KnobValue] = field(default_factory=dict)
    lists: tuple[ConfigList, ...] = ()
    file: str | None = None
