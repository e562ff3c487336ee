"""Where a worker was when it crashed or hung, from the stack that faulthandler left."""

import re
from dataclasses import replace
from pathlib import Path

from ktui.model.gate import Fault, Problem, Side, excerpt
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
        path = escaped.encode().decode("unicode_escape", errors="replace")
        for side in sides:
            program = programs[side]
            for file, text in program.frozen.items() if program else ():
                if program and path == str(Path(program.root, file)):
                    lines = excerpt(text.split("\n"), int(number))
                    return replace(problem, side=side, file=file, line=int(number), excerpt=lines)
    program = programs[problem.side] if problem.side else None
    return replace(problem, file=program.file) if program else problem
