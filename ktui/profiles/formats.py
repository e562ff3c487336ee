"""Any profiler's file as a profile, told by its content and never by its name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.profile import Format, Profile
from ktui.profiles.ascend import as_profile as ascend
from ktui.profiles.opening import OnBytesRead, open_lines, open_text
from ktui.profiles.readers import ncu_csv, ncu_report, ncu_text, nsys, torch_trace
from ktui.profiles.readers.lookalikes import Preamble
from ktui.storage import files

# A quick first test, as a program may print a million lines above its profile.
_HEADER_WORD = re.compile("kernel name|function name|mangled name|instances|duration")


def read_profile(path: Path, progress: OnBytesRead | None = None) -> Profile:
    """Read a profiler's file, or the table in an Ascend profiling folder."""
    with files.naming(path):
        is_folder, is_report = path.is_dir(), ncu_report.is_report(path)
    if is_folder:
        return ascend.read_profile(ascend.find_table(path), progress)
    if is_report:
        return _read_report(path, progress)
    with open_text(path, progress) as chunks:
        start = next(chunks)
        if torch_trace.may_be_trace(start):
            profile = torch_trace.read(path, chain([start], chunks))
            if profile:
                return profile
    with open_lines(path, progress) as lines:
        return _read_lines(path, lines, progress)


def _read_report(path: Path, progress: OnBytesRead | None) -> Profile:
    with ncu_report.exported(path) as table, open_lines(table, progress) as lines:
        if not table.stat().st_size:
            raise InputError(tr("{path} is a report without kernels.", path=path))
        return replace(_read_lines(path, lines, progress), format=Format.NCU_REPORT)


def _read_lines(path: Path, lines: Iterator[str], progress: OnBytesRead | None) -> Profile:
    preamble = Preamble(path)
    for number, line in enumerate(lines, 1):
        profile: Profile | None
        if ncu_text.launch_in(line):
            profile = ncu_text.read(path, number, chain([preamble.last, line], lines))
        else:
            profile = _read_table(path, number, line, lines, progress)
        if profile:
            errors = [tr("ncu said: {said}", said=error) for error in preamble.errors]
            return replace(profile, notes=(*profile.notes, *errors))
        preamble.see(line)
    raise preamble.refusal()


def _read_table(
    path: Path, number: int, line: str, rest: Iterator[str], progress: OnBytesRead | None
) -> Profile | None:
    """Read the table that `line` is the header of. None if it is no header."""
    if "ID" not in line[:4] and not _HEADER_WORD.search(line.lower()):
        return None
    if layout := ncu_csv.layout_of(line):
        return ncu_csv.read(path, layout, number, line, rest)
    if nsys.is_header(line):
        return nsys.read(path, number, line, rest)
    return ascend.read_profile(path, progress) if ascend.is_header(line) else None
