"""Reading what one of compute-sanitizer's tools prints.

Its XML is written only at the end, which may be minutes after the first of a million errors.
"""

import re
from dataclasses import dataclass

PREFIX = "========="
"""What each of the tool's lines begins with. The others are the kernel's."""

_PLACE = re.compile(r"\bat .+?\+0x[0-9a-f]+(?: in (?P<path>.+):(?P<line>\d+))?")
_OFFSET = re.compile(r"\+0x[0-9a-f]+")
_PARAMETERS = re.compile(r"\((?:[^()]|\([^()]*\))*\)(?=\+0x)")
_FOLDER = re.compile(r"(?<= in )/.*/(?=[^/]+:\d+)")
_ERROR_COUNT = re.compile(r"SUMMARY: (?:\d+ hazards? displayed \()?(\d+) error")
_IN_A_COPY = "Host API memory access error"
_LINES_QUOTED = 4


@dataclass(frozen=True)
class SanitizerRecord:
    """One error in a kernel or a copy. `places` are files and lines, the innermost first."""

    text: str
    places: tuple[tuple[str, int], ...]


def errors_in(output: str) -> list[SanitizerRecord]:
    """Return the errors that have been printed in full, which a blank line shows."""
    records, lines = [], list[str]()
    for printed in output.splitlines():
        _, prefix, line = printed.partition(PREFIX)
        if not prefix or line.strip() == "COMPUTE-SANITIZER":
            continue
        if line.strip():
            lines.append(line.strip())
            continue
        if lines and not lines[0].startswith("Warning") and (record := _record(lines)):
            records.append(record)
        lines = []
    return records


def _record(lines: list[str]) -> SanitizerRecord | None:
    """None for a message that is about neither a place in a kernel nor a copy."""
    if lines[0].startswith(_IN_A_COPY):
        return SanitizerRecord(", ".join(lines[:2]), ())
    matches = [match for line in lines if (match := _PLACE.search(line))]
    if not matches:
        return None
    places = [(each["path"], int(each["line"])) for each in matches if each["path"]]
    short = (_OFFSET.sub("", _PARAMETERS.sub("", _FOLDER.sub("", line))) for line in lines)
    told = dict.fromkeys(re.sub(r" \[\d+ hazards\]|^Error: ", "", line) for line in short)
    text = ", ".join(list(told)[:_LINES_QUOTED])
    return SanitizerRecord(text, tuple(dict.fromkeys(places)))


def is_accounted_for(output: str) -> bool:
    """Whether the tool has summed up, and counts no more errors than `errors_in` finds.

    A tool that does not support the card lets the program run, and counts that as an error.
    """
    summary = _ERROR_COUNT.search(output)
    return summary is not None and int(summary[1]) <= len(errors_in(output))


def excuse_in(output: str) -> list[str]:
    """Return the lines that may say why a tool has not run to its end."""
    lines = (line.removeprefix(PREFIX).strip() for line in output.splitlines())
    return [
        line for line in lines if line and line != "COMPUTE-SANITIZER" and "SUMMARY" not in line
    ]
