"""An `.ncu-rep` or `.ncu-repz` file, which only Nsight Compute itself can read."""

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

_PLAIN, _COMPRESSED = ".ncu-rep", ".ncu-repz"
# A compressed report starts as any zstd file does, so only ncu can tell whether it is one.
_SUFFIXES = {b"NVR\0": _PLAIN, b"\x28\xb5\x2f\xfd": _COMPRESSED}
_MARK_BYTES = 4
_RAW_PAGE = ("--page", "raw")
_TIME_LIMIT_S = 600
_REASON_CHARACTERS = 400
_OUTPUT_BYTES_READ = 2000


def is_report(path: Path) -> bool:
    """Whether the file starts as an Nsight Compute report does."""
    return path.is_file() and _due_suffix(path) is not None


def _due_suffix(path: Path) -> str | None:
    with path.open("rb") as file:
        return _SUFFIXES.get(file.read(_MARK_BYTES))


def find_ncu() -> str | None:
    """The `ncu` on the path, or else the CUDA toolkit's, which installers leave off it."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return shutil.which("ncu") or shutil.which("ncu", path=toolkit / "bin")


@contextmanager
def exported(path: Path, page: tuple[str, ...] = _RAW_PAGE) -> Iterator[Path]:
    """One of the report's pages, in a file that lasts as long as the context."""
    check_size(path, path.stat().st_size)
    suffix, ncu = _due_suffix(path), find_ncu()
    if not ncu and suffix == _COMPRESSED:
        raise InputError(
            tr(
                "{path} is compressed with zstd, as an .ncu-repz is, and ncu is not installed "
                "here. Export it where it is: ncu --import REPORT --csv --page raw. "
                "Not a report? Unpack it first.",
                path=path,
            )
        )
    if not ncu:
        raise InputError(
            tr(
                "{path} is an Nsight Compute report, and ncu is not installed here. "
                "Export it where it is: ncu --import REPORT --csv --page raw",
                path=path,
            )
        )
    with tempfile.TemporaryDirectory(prefix="ktui-") as folder:
        report, table = Path(folder, f"report{suffix}"), Path(folder, "raw.csv")
        # ncu goes by a report's suffix.
        report.symlink_to(path.resolve())
        if failure := _export(ncu, report, page, table):
            reason = one_line(failure.replace(str(report), path.name))[:_REASON_CHARACTERS]
            message = tr("ncu could not read {path}: {reason}", path=path, reason=reason)
            if suffix == _COMPRESSED:
                message += " " + tr(
                    "It is compressed with zstd. Not a report, or an older ncu? Unpack it first."
                )
            raise InputError(message)
        yield table


def _export(ncu: str, report: Path, page: tuple[str, ...], table: Path) -> str | None:
    """Have ncu write a page of the report to `table`. Returns why it failed, if it did."""
    try:
        with table.open("wb") as output:
            done = subprocess.run(
                [ncu, "--import", report, "--csv", *page, "--print-units", "base"],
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
