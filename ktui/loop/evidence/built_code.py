"""The machine code of CUDA source that no run has launched. It needs nvcc, and no GPU."""

import tempfile
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from ktui.code.change import is_same_code, kernel_changes, summarised
from ktui.code.disassembly import architecture_number, disassemble
from ktui.code.view import CodeView, KernelCode, longest_first
from ktui.cuda.build_cache import built_in
from ktui.cuda.library import build_library
from ktui.cuda.toolkit import site_folders
from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.state import KernelState
from ktui.model.code_change import CodeChange
from ktui.model.gate import Invalid, Side
from ktui.model.launch import Binary, Launch
from ktui.project.interpreter import worker_python
from ktui.runs.start.staging import Snapshot


def built_view(state: KernelState, architecture: str | None, needs_baseline: bool) -> CodeView:
    """Build the working tree, and perhaps the baseline, and return every kernel in them."""
    if architecture:
        architecture_number(architecture)
    kernels = _kernels(state, state.candidate, Side.CANDIDATE, architecture)
    if not kernels:
        raise Refusal(tr("{file} has no __global__ function.", file=state.kernel.file))
    view = CodeView(
        source_hash=state.candidate.version().source_hash, kernels=longest_first(kernels)
    )
    if not needs_baseline:
        return view
    baseline = _kernels(state, state.baseline, Side.BASELINE, architecture)
    facts = {each.launch.listing: each.listing.facts for each in (*baseline, *kernels)}
    old, new = ([each.launch for each in side] for side in (baseline, view.kernels))
    changes = kernel_changes(old, new, lambda launch: facts[launch.listing])
    change = CodeChange(same_code=is_same_code(changes), kernels=changes, is_launched=False)
    is_unedited = state.baseline.source == state.candidate.source
    return replace(
        view, baseline=tuple(baseline), change=summarised(change), is_unedited=is_unedited
    )


def _kernels(
    state: KernelState, snapshot: Snapshot, side: Side, architecture: str | None
) -> list[KernelCode]:
    if architecture:
        snapshot = replace(snapshot, cuda=structs.replace(snapshot.cuda, arch=architecture))
    python = worker_python(state.kernel.settings.python, state.kernel.root)
    # Unless an architecture is named, it is that of the latest build for a run.
    cards = [build.architecture for run in state.runs for build in run.builds]
    card = cards[-1] if cards else None
    with tempfile.TemporaryDirectory(prefix="ktui-") as scratch:
        program = snapshot.program(Path(scratch))
        try:
            library = build_library(program, side, card, site_folders(python), show_log=False)
        except Invalid as invalid:
            raise InputError(invalid.within(side, None).problem.summary) from invalid
        if not library.build.kernels:
            return []
        binary = Binary(
            path=str(library.path),
            version=side,
            architecture=architecture,
            ptx=tuple(map(str, library.ptx)),
            built_in=built_in(library.path),
        )
        listings = disassemble(binary, program, python)
    if not listings:
        raise InputError(tr("The build holds no machine code. Its flags may ask for PTX alone."))
    return [
        KernelCode(Launch(each.name, code=each.facts.code, listing=binary.listing_id(symbol)), each)
        for symbol, each in listings.items()
    ]
