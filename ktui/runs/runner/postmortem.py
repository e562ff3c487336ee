"""Where a worker was when it crashed or hung, from the stack that faulthandler left."""

import re
from dataclasses import replace
from pathlib import Path

from ktui.model.gate import Fault, Problem, Side, excerpt
from ktui.model.job import Program
from ktui.runs.folder import Request

_FRAME = re.compile(r'File "(.+)", line (\d+)')


def located(problem: Problem, stack: Path, request: Request) -> Problem:
    """Return a crash or a time-out with the side, file and line that it happened at."""
    if problem.fault not in (Fault.CRASHED, Fault.TIMED_OUT) or not stack.exists():
        return problem
    programs = {
        Side.CANDIDATE: request.candidate,
        Side.BASELINE: request.baseline,
        None: request.spec,
    }
    # Both sides may be one file, so the side that was being asked for comes first.
    sides = sorted(programs, key=lambda side: side is not problem.side)
    for escaped, number in _FRAME.findall(stack.read_text(errors="replace")):
        path, line = escaped.encode().decode("unicode_escape", errors="replace"), int(number)
        for side in sides:
            program = programs[side]
            if program and (file := _frozen_file_at(path, program)):
                lines = excerpt(program.frozen[file].split("\n"), line)
                return replace(problem, side=side, file=file, line=line, excerpt=lines)
    program = programs[problem.side] if problem.side else None
    return replace(problem, file=program.file) if program else problem


def _frozen_file_at(path: str, program: Program) -> str | None:
    return next((file for file in program.frozen if path == str(Path(program.root, file))), None)
