"""The merge driver that git runs for memory files.

Users' `.git/config` names this module, with its arguments and exit statuses, so none may change.
"""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from ktui.errors import InputError, KtuiError
from ktui.memory.document import Document
from ktui.memory.merge import merge
from ktui.memory.outline import UnresolvedConflict
from ktui.memory.parsing import read_entries
from ktui.project.repository import Repository
from ktui.storage import files

_CONFLICTS_REMAIN = 3


def install(repository: Repository) -> None:
    """Tell git of the driver. No clone inherits that, and one without it merges by lines.

    Git takes a driver that fails for a conflict, and would leave our side alone, unmarked. So if
    this Python is gone by then, or a side cannot be read, the command merges by lines too.
    """
    python = shlex.quote(sys.executable).replace("%", "%%")
    command = (
        f"{python} -P -m ktui.memory.driver %O %A %B; "
        f"case $? in 0) ;; {_CONFLICTS_REMAIN}) exit 1 ;; "
        "*) git merge-file -L ours -L base -L theirs %A %O %B ;; esac"
    )
    with suppress(InputError):
        repository.configure("merge.ktui.driver", command)


def _main(base: Path, ours: Path, theirs: Path) -> int:
    """Leave the merged text in `ours`, as git expects, and return the exit status."""
    try:
        text = merge(ours, files.read_text(base), files.read_text(ours), files.read_text(theirs))
        status = 0
        try:
            read_entries(Document(ours, text))
        except UnresolvedConflict:
            status = _CONFLICTS_REMAIN
        files.write_atomically(ours, text)
    except KtuiError as error:
        return error.exit_status
    return status


if __name__ == "__main__":
    sys.exit(_main(*map(Path, sys.argv[1:])))
