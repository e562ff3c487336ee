"""Reading what `nvdisasm` prints."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ktui.code.origins import Frame, unescaped
from ktui.model.code import (
    INSTRUCTION_BYTES,
    CallChain,
    Instruction,
    length_without_padding,
    mnemonic_of,
)

_SECTION = re.compile(r"^\s*\.section\s+\.text\.([^,]+),.*$", re.MULTILINE)
_ROW = re.compile(
    r'^[ \t]*//## File "(?P<file>.*?)", line (?P<line>\d+)'
    r"|^(?P<label>\S+):$"
    r"|^ +/\*[0-9a-f]{4,}\*/ +(?P<text>.*?) *; +/\* 0x\w{16} \*/\n +/\* 0x(?P<control>\w{16}) \*/",
    re.MULTILINE,
)
_TARGET = re.compile(r"`\((\S+?)\)")
_ANNOTATION = re.compile(r"\s*\(\*.*?\*\)")
_COMPILERS_PREFIX = re.compile(r"^\$.*\$")
_PTX_TEXT = ".nv_debug_ptx_txt"

# An instruction's upper half says which of six scoreboards it sets on finishing, which on having
# read its operands, and which it waits for.
_WRITE_SHIFT, _READ_SHIFT, _WAIT_SHIFT = 46, 49, 52
_SCOREBOARD_FIELD, _ALL_SCOREBOARDS = 0b111, 0b111111

Tracer = Callable[[tuple[Frame, ...], int | None], CallChain]
"""Gives the user's lines for an instruction's frames and its line of PTX."""


class _Printed(NamedTuple):
    text: str
    control: int
    chain: CallChain
    routine: int | None


def sections_in(printed: str) -> dict[str, str]:
    """Split the output by function, and return each one's part by its symbol."""
    _, *parts = _SECTION.split(printed)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def read_sass(section: str, trace: Tracer) -> tuple[Instruction, ...]:
    """Read one function, as `nvdisasm -hex -gi -gp` prints it, without its padding."""
    rows: list[_Printed] = []
    labels: dict[str, int] = {}
    frames: tuple[Frame, ...] = ()
    frames_are_used, ptx_line, routine = False, None, None
    for row in _ROW.finditer(section):
        if row["text"]:
            chain = trace(frames, ptx_line)
            rows.append(_Printed(row["text"], int(row["control"], 16), chain, routine))
            frames_are_used = True
        elif row["label"]:
            labels[row["label"]] = len(rows)
            if rows and not row["label"].startswith("."):
                # The compiler's own subroutines have no lines, and must not inherit the last one.
                routine, frames, ptx_line = len(rows), (), None
        elif row["file"].startswith(_PTX_TEXT):
            ptx_line = int(row["line"])
        else:
            inner = () if frames_are_used else frames
            frames, frames_are_used = (
                (*inner, Frame(unescaped(row["file"]), int(row["line"]))),
                False,
            )
    length = length_without_padding([mnemonic_of(row.text) for row in rows])
    return tuple(_instruction(row, labels) for row in rows[:length])


def _scoreboard(bits: int) -> int | None:
    number = bits & _SCOREBOARD_FIELD
    return number if number < _ALL_SCOREBOARDS.bit_length() else None


def _instruction(row: _Printed, labels: dict[str, int]) -> Instruction:
    def spelt(target: re.Match[str]) -> str:
        name = target[1]
        if name in labels and (name.startswith(".") or labels[name] == 0):
            return hex(labels[name] * INSTRUCTION_BYTES)
        return _COMPILERS_PREFIX.sub("", name)

    text = _ANNOTATION.sub("", row.text)
    targets = [labels[name] for name in _TARGET.findall(text) if name in labels]
    if mnemonic_of(text) == "RET":
        targets = []  # Its operand is only the base of the address that it returns to.
    return Instruction(
        text=" ".join(_TARGET.sub(spelt, text).split()),
        chain=row.chain,
        waits_on=row.control >> _WAIT_SHIFT & _ALL_SCOREBOARDS,
        result_on=_scoreboard(row.control >> _WRITE_SHIFT),
        operands_on=_scoreboard(row.control >> _READ_SHIFT),
        targets=tuple(targets),
        routine=row.routine,
    )
