"""Reading the XML report of one of compute-sanitizer's tools."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

from ktui.model.text import one_line


@dataclass(frozen=True)
class SanitizerRecord:
    """One thing that a tool has found. `places` are files and lines, the most telling first."""

    text: str
    kernel: str
    places: tuple[tuple[str, int], ...]
    is_error: bool


def read_records(report: bytes) -> list[SanitizerRecord]:
    """Return a report's records. Raises ValueError if it is not whole."""
    try:
        root = ElementTree.fromstring(report)
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from error
    return [_record(element) for element in root.iter("record")]


def _record(element: ElementTree.Element) -> SanitizerRecord:
    for stack in element.findall("hostStack"):
        element.remove(stack)
    return SanitizerRecord(
        text=one_line(element.findtext(".//text") or element.findtext("kind") or ""),
        kernel=element.findtext(".//func") or "",
        places=tuple(dict.fromkeys(_places(element))),
        is_error=(element.findtext(".//level") or "Error").lower() != "warning",
    )


def _places(element: ElementTree.Element) -> Iterator[tuple[str, int]]:
    for part in element.iter():
        path, line = part.findtext("path"), part.findtext("line") or ""
        if path and line.isdigit():
            yield path, int(line)
