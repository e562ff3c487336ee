"""Reading Triton's TTGIR, and the source line of each operation."""

import re
from collections.abc import Iterator
from functools import cache

from ktui.code.origins import Frame, unescaped

_DEFINITION = re.compile(r"^(#loc\d*) = (.*)$", re.MULTILINE)
_PART = re.compile(r'(?P<alias>#loc\d*)|"(?P<path>[^"]+)":(?P<line>\d+)')
_LOCATION = re.compile(r' loc\((?:"[^"]*"|[^()]|\((?:"[^"]*"|[^()]|\([^()]*\))*\))*\)')
_OPERATION = re.compile(r'(?:^|= )"?([a-z_]+\.[\w.]+)')


def paths_in(module: str) -> list[str]:
    """The files that its locations name."""
    return [unescaped(part["path"], 16) for part in _PART.finditer(module) if part["path"]]


def operation_of(text: str) -> str:
    """The name of a line's operation, such as `tt.load`. It is empty for a line without one."""
    found = _OPERATION.search(text.strip())
    return found[1] if found else ""


def read_ttgir(module: str) -> list[tuple[str, tuple[Frame, ...]]]:
    """Return each line without its locations, and with its frames, innermost first."""
    definitions = dict(_DEFINITION.findall(module))

    def parts_of(location: str) -> Iterator[Frame]:
        for part in _PART.finditer(location):
            if part["alias"]:
                yield from frames_of(definitions.get(part["alias"], ""))
            else:
                yield Frame(unescaped(part["path"], 16), int(part["line"]))

    @cache
    def frames_of(location: str) -> tuple[Frame, ...]:
        frames = tuple(parts_of(location))
        return frames[:1] if location.startswith("loc(fused") else frames

    rows: list[tuple[str, tuple[Frame, ...]]] = []
    open_regions: list[int] = []
    for line in module.splitlines():
        if not line.strip() or line.startswith("#loc"):
            continue
        locations = _LOCATION.findall(line)
        frames = frames_of(locations[-1].strip()) if locations else ()
        text = _LOCATION.sub("", line)
        # An operation with a body, such as a loop, has its location where the body ends.
        closes, opens = text.lstrip().startswith("}"), text.endswith("{")
        if closes and not opens and open_regions:
            start = open_regions.pop()
            rows[start] = (rows[start][0], frames)
        elif opens and not closes:
            open_regions.append(len(rows))
        rows.append((text, frames))
    return rows
