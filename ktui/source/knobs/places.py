"""Where a knob's value stands in a file's bytes, and how another is written there."""

import keyword
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.knobs import AS_IS, KnobKind, KnobValue

LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
OPTION_DEFAULTS = {"num_warps": 4, "num_stages": 3, "num_ctas": 1}
_PYTHON_NAME = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.ASCII)
_CPP_NAME = re.compile(r"(?:::)?[A-Za-z_]\w*(?:(?:::|\.)[A-Za-z_]\w*)*", re.ASCII)
_LINE_END = re.compile(rb"\r\n?|\n")


class Splice(NamedTuple):
    """Text in place of a range of bytes. Of two at one offset, one that `closes` comes last."""

    start: int
    end: int
    text: str
    closes: bool = False


@dataclass(frozen=True)
class ValuePlace:
    """One statement of a value. `literal` is None where it is computed.

    The new value goes in place of `%s` in `inline`, or in `own_line` if lines may be added.
    `brackets` go with either.
    """

    file: str
    line: int
    inline: Splice
    today: str = ""
    literal: KnobValue | None = None
    is_cpp: bool = False
    own_line: Splice | None = None
    brackets: tuple[Splice, ...] = ()

    def splices(self, name: str, value: KnobValue, keep_lines: bool) -> list[Splice]:
        """The edit that gives the knob `name` this value here. Raises InputError."""
        is_same_kind = isinstance(value, bool) == isinstance(self.literal, bool)
        if value == AS_IS or (value == self.literal and is_same_kind):
            return []
        text = self._in_cpp(value) if self.is_cpp else self._in_python(value)
        if text is None or (isinstance(value, float) and not math.isfinite(value)):
            raise InputError(
                tr(
                    "{name} cannot be {value}. Give a number of its type, true or false, "
                    "or a name such as tl.float32.",
                    name=name,
                    value=repr(value),
                )
            )
        if text == self.today:
            return []
        form = self.own_line if self.own_line and not keep_lines else self.inline
        return [*self.brackets, form._replace(text=form.text.replace("%s", text))]

    def _in_python(self, value: KnobValue) -> str | None:
        if not isinstance(value, str):
            return repr(value)
        if isinstance(self.literal, str):
            return ascii(value) if self.today.endswith("'") else quoted(value)
        if value in ("None", "True", "False"):
            return value
        is_name = _PYTHON_NAME.fullmatch(value) and not any(
            map(keyword.iskeyword, value.split("."))
        )
        return value if is_name else None

    def _in_cpp(self, value: KnobValue) -> str | None:
        if isinstance(value, str):
            return value if _CPP_NAME.fullmatch(value) else None
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(self.literal, float):
            return repr(float(value)) + self.today[len(self.today.rstrip("fFlL")) :]
        if type(self.literal) is not int:
            return repr(value)
        if value != value // 1:
            return None  # The compiler would drop the fraction without a word.
        return str(int(value)) + self.today[len(self.today.rstrip("uUlL")) :]


@dataclass(eq=False)
class KnobPlaces:
    """A knob before it is named: its full dotted `path`, and all the places that are set together.

    One that `is_minor` leaves the bare name to any other. `aliases` are the paths of the kernels'
    parameters that it is passed to. Where a name has several values, `branch` counts them from 1.
    """

    path: tuple[str, ...]
    kind: KnobKind
    file: str
    line: int
    places: list[ValuePlace] = field(default_factory=list)
    tuner: str | None = None
    is_minor: bool = False
    is_reached: bool = True
    branch: int = 0
    aliases: list[tuple[str, ...]] = field(default_factory=list)


class KnobTable(dict[tuple[str, ...], KnobPlaces]):
    """Knobs by path."""

    def add(self, path: tuple[str, ...], kind: KnobKind, places: list[ValuePlace]) -> KnobPlaces:
        """Add places to a knob, which is new if its path is."""
        knob = self.setdefault(path, KnobPlaces(path, kind, places[0].file, places[0].line))
        knob.places = list(dict.fromkeys([*knob.places, *places]))
        return knob


def path_of(file: str) -> tuple[str, ...]:
    """A file's part of a dotted name."""
    return tuple(re.sub(r"\W", "_", part) for part in file.rpartition(".")[0].split("/"))


def quoted(text: str) -> str:
    """A Python string literal in ASCII, in double quotes if it holds none."""
    return ascii(text) if '"' in text else f'"{ascii(text)[1:-1]}"'


def spliced(file: str, content: bytes, splices: Iterable[Splice], keep_lines: bool) -> bytes:
    """Apply splices, with the file's own line ends. Raises InputError if two overlap."""
    parts, done = [], 0
    for start, end, text, _ in sorted(splices, key=lambda each: (each[:2], each.closes)):
        if start < done:
            line = len(_LINE_END.findall(content, 0, start)) + 1
            raise InputError(
                tr("Two knobs edit {file}:{line}. Vary only one of them.", file=file, line=line)
            )
        if keep_lines and (lost := len(_LINE_END.findall(content, start, end))):
            text = "(" + text + "\n" * lost + ")"
        line_end = _LINE_END.search(content, start) or _LINE_END.search(content)
        new = text.encode().replace(b"\n", line_end[0] if line_end else b"\n")
        parts += [content[done:start], new]
        done = end
    return b"".join([*parts, content[done:]])
