"""Reading what nvcc, ptxas and the host compiler print."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ktui.cuda.advice import with_advice
from ktui.cuda.includes import decoded
from ktui.cuda.toolkit import said_by
from ktui.language import tr
from ktui.model.build import Resources
from ktui.model.gate import Fault, Problem, excerpt

_PLACE = r"(?P<file>[^\n:]+?)(?:\((?P<nvcc>\d+)\)|:(?P<gcc>\d+)(?::\d+)?)"
_ERROR = re.compile(
    rf"^{_PLACE}: (?:fatal |catastrophic )?error(?: #[\w-]+)?: (?P<text>.*)", re.MULTILINE
)
_CALLER = re.compile(
    rf"at line (?P<line>\d+) of (?P<of>.+)$|^(?:In file included| +) from {_PLACE}[:,]$"
    r"|^(?P<at>[^\n:]+):(?P<row>\d+):\d+: +required from",
    re.MULTILINE,
)
_TELLING = re.compile(r"error|fatal|undefined reference|cannot|no such file|not found", re.I)
_PTX_PLACE = re.compile(r"^ptxas \S+, line \d+; ")
_MANGLED = re.compile(r"\b_Z\w+")
_ENTRY = re.compile(
    r"Compiling entry function '(?P<name>[^']+)'.*?"
    r"(?P<stack>\d+) bytes stack frame, (?P<stores>\d+) bytes spill stores, "
    r"(?P<loads>\d+) bytes spill loads.*?Used (?P<registers>\d+) registers(?P<rest>[^\n]*)",
    re.DOTALL,
)
_LINES_SHOWN = 4
_TEXT_LIMIT = 600
_NAME_LIMIT = 160


@dataclass(frozen=True)
class Failure:
    """The first error. `places` lead from where it arose out to the code that brought that in."""

    text: str
    places: tuple[tuple[str, int], ...] = ()
    others: int = 0

    def traced_back(self, folder: Path, texts: Mapping[str, str]) -> "Failure":
        """The failure at the place in `texts` that a file generated in `folder` came from."""
        for file, line in self.places:
            if Path(file).parent != folder:
                continue
            lines = decoded(Path(file).read_bytes()).split("\n")[:line]
            if place := copied_from(lines, texts):
                return replace(self, places=(place,))
        return self

    def problem(self, root: Path, file: str | None = None) -> Problem:
        """The failure as a problem at its first place in `root`, which is the user's to change."""
        places = [(Path(os.path.normpath(root / name)), line) for name, line in self.places]
        own = [
            (path, line) for path, line in places if path.is_relative_to(root) and path.is_file()
        ]
        message = self.text
        if places and places[0] not in own:
            path, line = places[0]
            message = f"{path.name}:{line}: {message}"
        message = with_advice(message)
        if self.others:
            message += "\n" + tr("More errors in the output: {count}.", count=self.others)
        if not own:
            return Problem(Fault.COMPILE, message, file=file)
        path, line = own[0]
        lines = excerpt(decoded(path.read_bytes()).split("\n"), line)
        return Problem(
            Fault.COMPILE, message, file=str(path.relative_to(root)), line=line, excerpt=lines
        )


class _Occurrence(NamedTuple):
    agreeing_lines_above: int
    file: str
    line: int


def copied_from(lines: list[str], texts: Mapping[str, str]) -> tuple[str, int] | None:
    """The file and the line in `texts` that the last of these generated lines likely came from."""
    likeliest = max(_occurrences(lines, texts), default=None)
    return (likeliest.file, likeliest.line) if likeliest else None


def _occurrences(lines: list[str], texts: Mapping[str, str]) -> Iterator[_Occurrence]:
    """Each place in `texts` that holds the last of `lines`."""
    wanted, *above = (line.strip() for line in reversed(lines))
    if not wanted:
        return
    for file, text in texts.items():
        own = [line.strip() for line in text.split("\n")]
        for index, line in enumerate(own):
            if wanted in line:
                pairs = zip(above, reversed(own[:index]), strict=False)
                yield _Occurrence(sum(one == other for one, other in pairs), file, index + 1)


def failure_in(log: str) -> Failure:
    """The first error in a compiler's output, or its most telling lines if none has a place."""
    errors = list(_ERROR.finditer(log))
    if not errors:
        return Failure(_telling_lines(log))
    first, *others = errors
    places = [(first["file"], int(first["nvcc"] or first["gcc"]))]
    end = others[0].start() if others else len(log)
    for found in _CALLER.finditer(log, 0, end):
        line = found["line"] or found["row"] or found["gcc"] or found["nvcc"]
        places.append((found["of"] or found["at"] or found["file"], int(line)))
    return Failure(first["text"][:_TEXT_LIMIT], tuple(places), len(others))


def _telling_lines(log: str) -> str:
    lines = [line for line in log.splitlines() if line.strip() and not _is_chatter(line)]
    telling = [_PTX_PLACE.sub("ptxas ", line) for line in lines if _TELLING.search(line)]
    distinct = list(dict.fromkeys(telling))
    shown = distinct[:_LINES_SHOWN] or lines[-_LINES_SHOWN:]
    return _demangled("\n".join(" ".join(line.split())[:_TEXT_LIMIT] for line in shown))


def _is_chatter(line: str) -> bool:
    """Whether the line is only figures, or a command that ninja repeats."""
    return line.startswith(("ptxas info", "[", "FAILED", "ninja:")) or " -o " in line


def resources_in(log: str) -> tuple[Resources, ...]:
    """Each kernel's registers and memory, from `ptxas -v`.

    Kernels that spill come first, then those with the most registers.
    """
    entries = list(_ENTRY.finditer(log))
    names = readable_names([each["name"] for each in entries])
    found = []
    for entry, name in zip(entries, names, strict=False):
        shared = re.search(r"(\d+) bytes smem", entry["rest"])
        shared_bytes = int(shared[1]) if shared else 0
        local_bytes = (int(entry["stack"]), int(entry["stores"]), int(entry["loads"]))
        found.append(Resources(_short(name), int(entry["registers"]), shared_bytes, *local_bytes))
    return tuple(sorted(found, key=lambda each: (not each.spills, -each.registers, each.name)))


def readable_names(symbols: list[str]) -> list[str]:
    """Each kernel's name with its template arguments, and without its parameters."""
    return _demangled("\n".join(symbols)).replace("(anonymous namespace)::", "").splitlines()


def _demangled(text: str) -> str:
    mangled = list(dict.fromkeys(_MANGLED.findall(text)))
    if not mangled:
        return text
    plain = said_by("c++filt", "--no-params", "--no-recurse-limit", *mangled).split("\n")
    if len(plain) != len(mangled):
        return text
    names = dict(zip(mangled, plain, strict=True))
    return _MANGLED.sub(lambda found: names[found[0]] or found[0], text)


def _short(name: str) -> str:
    return name if len(name) <= _NAME_LIMIT else f"{name[: _NAME_LIMIT - 1]}…"
