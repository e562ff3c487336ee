"""A kernel's source with its machine code, and what an edit did to that."""

from ktui.code.view import CodeView
from ktui.loop.evidence.code import NotLaunched, latest_view, stored_view, todays_view
from ktui.loop.evidence.hot_lines import make_line_bottleneck
from ktui.loop.state import KernelState
from ktui.project.config import Kernel

__all__ = ["NotLaunched", "code_of", "make_line_bottleneck", "newest_code"]


def code_of(
    kernel: Kernel,
    of: str | None = None,
    *,
    case: str | None = None,
    architecture: str | None = None,
    with_baseline: bool = False,
) -> CodeView:
    """Return the code of the run, profile or decision with the id `of`, or else today's."""
    state = KernelState.of(kernel)
    if of:
        return stored_view(state, of, case, with_baseline)
    if state.folders and state.folders[-1].record.exists():
        state.folders[-1].wait_for_listings()
    return todays_view(state, case, architecture, with_baseline)


def newest_code(kernel: Kernel) -> CodeView:
    """Return today's code or, if that has not been launched, the last that was."""
    try:
        return code_of(kernel)
    except NotLaunched:
        if view := latest_view(KernelState.of(kernel)):
            return view
        raise
