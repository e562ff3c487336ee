"""The compiled libraries that a side has loaded from its own tree."""

import filecmp
from pathlib import Path

from ktui.worker.namespace import Namespace


def mapped_libraries() -> list[str]:
    """The paths of this process's shared libraries. A path may hold spaces."""
    rows = (line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines())
    paths = (row[5] for row in rows if len(row) == 6)
    return list(dict.fromkeys(path for path in paths if ".so" in Path(path).name))


def own_libraries(namespace: Namespace) -> list[str]:
    """Return the loaded libraries that are the program's own, as paths from its root."""
    return list(filter(None, map(namespace.relative, mapped_libraries())))


def built_otherwise(loaded: Namespace, root: Path) -> str | None:
    """A library that one side has loaded, of which the tree at `root` has another build.

    The loader would give the second build the first one's symbols and dependencies.
    """
    for library in own_libraries(loaded):
        other = root / library
        if other.is_file() and not filecmp.cmp(loaded.root / library, other, shallow=False):
            return library
    return None
