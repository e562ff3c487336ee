"""An `.ncu-rep` file, which only Nsight Compute itself can read."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.text import one_line
from ktui.profiles.opening import check_size

_MARK = b"NVR\0"
_EXPORT = ("--csv", "--page", "raw", "--print-units", "base")
_TIME_LIMIT_S = 600
_REASON_CHARACTERS = 400
_OUTPUT_BYTES_READ = 2000


def is_report(path: Path) -> bool:
    """Whether the file starts as an Nsight Compute report does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MARK)) == _MARK


def find_ncu() -> str | None:
    """The `ncu` on the path, or else the CUDA toolkit's, which installers leave off it."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return shutil.which("ncu") or shutil.which("ncu", path=toolkit / "bin")


@contextmanager
def exported(path: Path) -> Iterator[Path]:
    """The report's raw page, in a file that lasts as long as the context."""
    check_size(path, path.stat().st_size)
    if not (ncu := find_ncu()):
        raise InputError(
            tr(
                "{path} is an Nsight Compute report, and ncu is not installed here. "
                "Export it where it is: ncu --import REPORT --csv --page raw",
                path=path,
            )
        )
    with tempfile.TemporaryDirectory(prefix="ktui-") as folder:
        report, table = Path(folder, "report.ncu-rep"), Path(folder, "raw.csv")
        # ncu goes by a report's suffix.
        report.symlink_to(path.resolve())
        if failure := _export(ncu, report, table):
            reason = one_line(failure.replace(str(report), path.name))[:_REASON_CHARACTERS]
            raise InputError(tr("ncu could not read {path}: {reason}", path=path, reason=reason))
        yield table


def _export(ncu: str, report: Path, table: Path) -> str | None:
    """Have ncu write the report's raw page to `table`. Returns why it failed, if it did."""
    try:
        with table.open("wb") as output:
            done = subprocess.run(
                [ncu, "--import", report, *_EXPORT],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env={**os.environ, "LC_ALL": "C"},
                timeout=_TIME_LIMIT_S,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode == 0:
        return None
    with table.open("rb") as output:
        said = (done.stderr + output.read(_OUTPUT_BYTES_READ)).decode(errors="replace")
    return said.replace("==ERROR==", "").strip() or f"exit {done.returncode}"
