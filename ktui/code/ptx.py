"""Reading PTX, and the source line of each of its lines."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from ktui.code.origins import Frame, unescaped

_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"([^"]*)"', re.MULTILINE)
_LOCATION = re.compile(r"\.loc\s+(\d+ \d+ \d+)(?:.*inlined_at (\d+ \d+ \d+))?")
# Triton up to 3.6 has the calls only in a comment: `// standard.py:170:27 @[ flash.py:20:51 ]`.
_CALLER = re.compile(r"@\[ (.+?):(\d+)(?::\d+)?(?= )")
_FUNCTION = re.compile(r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
_INLINE_ASSEMBLY = re.compile(r"^\s*// (begin|end) inline asm")
_COMMENT = re.compile(r"\s*//.*")


class PtxLine(NamedTuple):
    """A statement or a label, with its frames, innermost first."""

    text: str
    frames: tuple[Frame, ...]


def read_ptx(module: str, other_paths: Iterable[str] = ()) -> dict[str, dict[int, PtxLine]]:
    """Return each function's lines by their numbers, with those of the functions that it calls.

    `other_paths` are files that a comment may name, though no instruction is their own.
    """
    paths = {number: unescaped(path) for number, path in _FILE.findall(module)}
    by_name = {PurePosixPath(path).name: path for path in (*other_paths, *paths.values())}
    functions: dict[str, dict[int, PtxLine]] = {}
    body: dict[int, PtxLine] | None = None
    latest: dict[str, tuple[Frame, ...]] = {}
    frames: tuple[Frame, ...] = ()
    is_in_assembly = False
    for number, line in enumerate(module.split("\n"), 1):
        text = " ".join(_COMMENT.sub("", line).split())
        if marker := _INLINE_ASSEMBLY.search(line):
            is_in_assembly = marker[1] == "begin"
        elif is_in_assembly and text.startswith(".loc"):
            pass  # Newer compilers count each of its lines as one more line of the source.
        elif function := _FUNCTION.search(text):
            body, frames = functions.setdefault(function[1], {}), ()
        elif text.startswith((".section", ".file")):
            body = None
        elif location := _LOCATION.match(text):
            place, inlined_at = location.groups()
            if inlined_at:
                callers = latest.get(inlined_at, (_frame(inlined_at, paths),))
            else:
                named = _CALLER.findall(line)
                callers = tuple(Frame(by_name.get(name, name), int(row)) for name, row in named)
            frames = latest[place] = (_frame(place, paths), *callers)
        elif body is not None and _is_code(text):
            body[number] = PtxLine(text, frames)
    return {symbol: _with_callees(symbol, functions) for symbol in functions}


def _with_callees(symbol: str, functions: dict[str, dict[int, PtxLine]]) -> dict[int, PtxLine]:
    lines: dict[int, PtxLine] = {}
    reached = [symbol]
    for each in reached:  # The list grows as calls are followed.
        lines |= functions[each]
        # A call spreads over several lines, and the callee's name ends one of them.
        names = (line.text.rstrip(",").rpartition(" ")[2] for line in functions[each].values())
        reached += [
            name for name in dict.fromkeys(names) if name in functions and name not in reached
        ]
    return lines


def _frame(place: str, paths: dict[str, str]) -> Frame:
    file, line, _ = place.split()
    return Frame(paths.get(file, ""), int(line))


def _is_code(text: str) -> bool:
    """Declarations, braces and the debugger's labels are not."""
    return bool(text.strip("{}(); ")) and not text.startswith((".", "$L__tmp", "$L__func"))
