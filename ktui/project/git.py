"""Running git, whatever its version from 2.25 on and whatever the user's settings."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.project.roots import prefix_of
from ktui.storage import files

# These settings would change what git prints.
_PLAIN_OUTPUT = ("-c", "core.quotepath=off", "-c", "log.showSignature=false")
# Even a scratch index calls hooks and the file monitor, which may be scripts of the repository.
_NO_HOOKS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=")


class Git:
    """Runs git in `root`, which is the top of a working tree or a folder in one.

    Git inherits `lock`, so that if ktui is killed, nobody goes on before git has finished.
    """

    def __init__(self, root: Path, lock: int | None = None) -> None:
        # GitPython takes 90 ms to import, which the app's first frame does not wait for.
        try:
            import git
        except ImportError as error:
            raise InputError(tr("git is not installed, or not on the PATH.")) from error
        self.root = root
        self._git = git.Git(root)
        self._inherited = () if lock is None else (lock,)

    @property
    def prefix(self) -> str:
        """What turns a path from `root` into one from the top, as a few commands want it."""
        return prefix_of(self.root)

    def run(
        self, *arguments: str, index: Path | None = None, stdin: bytes = b"", allowed: int = 0
    ) -> bytes:
        """Return git's output. Raises InputError for an exit status above `allowed`."""
        environment = {"GIT_OPTIONAL_LOCKS": "0"}
        if index:
            environment["GIT_INDEX_FILE"] = str(index)
        commits = arguments[0] == "commit"
        command = ["git"] if commits else ["git", *_PLAIN_OUTPUT, *_NO_HOOKS]
        # A file, as a pipe would end early if ktui were killed, and git would go on with half.
        with files.naming(self.root), tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            started = self._git.execute(
                [*command, *arguments],
                istream=source,
                env=environment,
                as_process=True,
                pass_fds=self._inherited,
                # Killed along with ktui, git would leave its lock files behind. But hooks and
                # signing may need the terminal.
                start_new_session=not (commits and os.isatty(0)),
            )
            process = started.proc
            assert process
            try:
                output, errors = process.communicate()
            finally:
                process.terminate()
                process.wait()
        if not 0 <= process.returncode <= allowed:
            cause = (errors.strip() or output.strip()).decode(errors="replace")
            raise InputError(f"git {arguments[0]}: {cause or process.returncode}")
        return bytes(output)

    def text(self, *arguments: str, index: Path | None = None, stdin: bytes = b"") -> str:
        """Return git's output as text, without the space around it."""
        return os.fsdecode(self.run(*arguments, index=index, stdin=stdin)).strip()

    def rows(self, *arguments: str, index: Path | None = None) -> list[str]:
        """Return the rows of a command that is given `-z`."""
        return rows_of(self.run(*arguments, index=index))

    def optional(self, *arguments: str) -> str | None:
        """Return git's output, or None if it fails or prints nothing."""
        try:
            return self.text(*arguments) or None
        except InputError:
            return None


def rows_of(output: bytes) -> list[str]:
    """Split output whose rows end in a null byte."""
    return [os.fsdecode(row) for row in output.split(b"\0") if row]


def listing(rows: Collection[str]) -> bytes:
    """Join rows for a command that reads them with `-z`."""
    return b"".join(os.fsencode(row) + b"\0" for row in rows)


def literal(paths: Collection[str]) -> list[str]:
    """Spell paths so that git does not read them as patterns."""
    return [f":(literal){path}" for path in paths]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a folder that is deleted afterwards."""
    place = Path(tempfile.tempdir or "/tmp")
    with files.naming(place), tempfile.TemporaryDirectory(prefix="ktui-") as folder:
        yield Path(folder)
