"""A spec in TOML: the commands that build, check and run an existing benchmark program."""

import os
import platform
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from statistics import median
from typing import Annotated, Literal

import msgspec

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.job import PROGRAM_DEVICE, Environment
from ktui.storage import files

_UNITS_US = {"ns": 1e-3, "us": 1.0, "µs": 1.0, "μs": 1.0, "ms": 1e3, "s": 1e6}
_UNITS_US |= {"nsec": 1e-3, "usec": 1.0, "msec": 1e3, "sec": 1e6}
_UNITS_US |= {"nanoseconds": 1e-3, "microseconds": 1.0, "milliseconds": 1e3, "seconds": 1e6}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_UNIT = rf"[ \t]*({'|'.join(_UNITS_US)})(?![\w/])"
# Signs and commas are taken in, so that "1,234 us" is refused and not read as 234.
_TIME = re.compile(rf"(?<![\w.,])(-?(?:\d+,)*{_NUMBER}){_UNIT}", re.ASCII)
_BUILD_FILES = ("Makefile", "makefile", "CMakeLists.txt")
_LISTED = 4
_UNIT_WITHIN_CHARACTERS = 32
_LARGEST_NUMBER = 1e15

Variable = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Harness(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A benchmark program's commands and cases, and how to find the time in its output."""

    check: str
    run: str
    build: str | None = None
    time: str | None = None
    unit: Literal["ns", "us", "ms", "s"] | None = None
    device: str | None = None
    cases: Annotated[dict[str, dict[Variable, int | float | str]], msgspec.Meta(min_length=1)] = (
        msgspec.field(default_factory=lambda: {"program": {}})
    )
    format: int = files.FORMAT

    def __post_init__(self) -> None:
        if not (self.check.strip() and self.run.strip()):
            raise ValueError(tr("`check` and `run` must each be a command."))
        if self.time and re.compile(self.time).groups != 1:
            example = r"'kernel: ([\d.]+)'"
            raise ValueError(
                tr("`time` needs one group, for the number: {example}", example=example)
            )

    def environment(self) -> Environment:
        """Where the program runs. The host stands for a device that the spec does not name."""
        host = platform.node()
        return Environment(PROGRAM_DEVICE, self.device or host, python="", torch="", host=host)

    def named_paths(self, file: str) -> Iterator[str]:
        """Whatever in the commands could be a path, from the same root as `file`."""
        words = re.findall(r"[\w./+-]+", f"{self.build or ''} {self.check} {self.run}")
        for word in (*words, *_BUILD_FILES):
            path = os.path.normpath(PurePosixPath(file).parent / word)
            if not path.startswith(("/", "..")) and path != ".":
                yield path

    def printed_time(self, output: str) -> tuple[float, float]:
        """The time in a run's output, and the step of its last digit, in microseconds.

        Raises ValueError, with the cause in words, unless there is one sure reading.
        """
        found = list(self._readings(output))
        if not found:
            raise ValueError(tr("the run command printed no time, such as `12.5 us`."))
        if len(found) > 1 and not self.time:
            raise ValueError(
                tr(
                    "the run command printed several times ({times}). Pick one with `time`.",
                    times=", ".join(f"{number} {unit}" for number, unit in found[:_LISTED]),
                )
            )
        readings = [_microseconds(number, unit) for number, unit in found]
        return median(time for time, _ in readings), min(step for _, step in readings)

    def _readings(self, output: str) -> Iterator[tuple[str, str | None]]:
        if self.time:
            for match in re.finditer(self.time, output, re.MULTILINE):
                unit = re.match(_UNIT, output[match.end(1) :][:_UNIT_WITHIN_CHARACTERS], re.ASCII)
                yield match[1] or "", unit[1] if unit else self.unit
        elif re.fullmatch(_NUMBER, output.strip()):
            yield output.strip(), self.unit
        else:
            yield from _TIME.findall(output)


def _microseconds(number: str, unit: str | None) -> tuple[float, float]:
    if unit is None:
        raise ValueError(tr("the time {number} has no unit. Set `unit`.", number=number))
    if not re.fullmatch(_NUMBER, number) or not 0 < float(number) < _LARGEST_NUMBER:
        raise ValueError(
            tr("{time} is no time. Print a plain number above zero.", time=f"{number} {unit}")
        )
    digits, _, exponent = number.lower().partition("e")
    decimals = digits.partition(".")[2]
    step = 10.0 ** (int(exponent or 0) - len(decimals))
    return float(number) * _UNITS_US[unit], step * _UNITS_US[unit]


def parse_harness(path: Path, text: str) -> Harness:
    """The harness in a TOML spec's text. Errors name `path`."""
    try:
        with files.refusing_deep_nesting(path):
            table = tomllib.loads(text.removeprefix("\ufeff"))
            if isinstance(table.get("format"), int):
                files.check_format(path, table["format"])
            return msgspec.convert(table, Harness)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    except re.error as error:
        raise InputError(f"{path}: time: {error}") from error
