"""Finding the machine code that a run, a profile or a decision stands for, or today's."""

from collections.abc import Iterable, Sequence
from functools import cache

from ktui.code.change import change_in_cases
from ktui.code.store import CodeStore
from ktui.code.view import CodeView, KernelCode, longest_first
from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.evidence.built_code import built_view
from ktui.loop.lineage import cited_run_id
from ktui.loop.state import KernelState
from ktui.model import ids
from ktui.model.build import is_native
from ktui.model.code import CodeFacts, Listing
from ktui.model.evidence import ProfileRecord
from ktui.model.launch import Launch, Ran
from ktui.model.run import CaseResult, Run
from ktui.runs.start.spec_formats import is_program


class NotLaunched(Refusal):
    """No run has launched today's source on a GPU."""


def todays_view(
    state: KernelState, case: str | None, architecture: str | None, needs_baseline: bool
) -> CodeView:
    """Return the code of the working tree: as a run launched it, or else as nvcc builds it."""
    if is_program(state.kernel.spec):
        raise Refusal(tr("ktui cannot single out a kernel inside a program."))
    is_cuda = is_native(state.kernel.file)
    if architecture and not is_cuda:
        raise InputError(tr("--arch is for CUDA source. Other code is shown as a run launched it."))
    if not architecture:
        fits = state.is_up_to_date if needs_baseline else state.is_of_today
        runs = (run for run in reversed(state.runs) if run.baseline or not needs_baseline)
        for run in runs:
            is_telling = _has_code(state, run, case) or (_is_all_libraries(run) and not is_cuda)
            if is_telling and not run.scan and fits(run):
                return _view_of_run(state, run, case, needs_baseline)
    if is_cuda and case:
        raise NotLaunched(tr("No run has launched this source in {case}. Benchmark it.", case=case))
    if is_cuda:
        return built_view(state, architecture, needs_baseline)
    if needs_baseline:
        raise NotLaunched(tr("No benchmark on a GPU has compared this source with its baseline."))
    raise NotLaunched(
        tr("No run has launched this source on a GPU, so there is no machine code. Benchmark it.")
    )


def latest_view(state: KernelState) -> CodeView | None:
    """Return the code of the last run that has any, whatever its source."""
    run = next((run for run in reversed(state.runs) if _has_code(state, run, None)), None)
    return _view_of_run(state, run, None, False) if run else None


def stored_view(
    state: KernelState, typed_id: str, case: str | None, needs_baseline: bool
) -> CodeView:
    """Return the code of a run, of the call that a profile sampled, or of a decision's run."""
    profiles = {each.id: each for each in state.profiles}
    decisions = {each.id: each for each in state.memory.decisions if each.id}
    if profile_id := ids.resolve(typed_id, profiles):
        return _view_of_profile(state, profiles[profile_id])
    run_id: str | None = typed_id
    if decision_id := ids.resolve(typed_id, decisions):
        run_id = cited_run_id(decisions[decision_id])
    if run_id is None:
        raise Refusal(tr("No stored run measured the edit of {id}.", id=decision_id))
    folder = state.folder(run_id)
    if not folder.record.exists():
        raise Refusal(tr("A run is still going."))
    folder.wait_for_listings()
    return _view_of_run(state, folder.read(), case, needs_baseline)


def launched_today(state: KernelState) -> dict[Launch, Listing]:
    """Return all that the latest run of today's source launched, in any case."""
    runs = (run for run in reversed(state.runs) if _has_code(state, run, None))
    run = next((run for run in runs if state.is_of_today(run)), None)
    launches = [each for case in run.cases for each in _launches(case.candidate_ran)] if run else []
    return {each.launch: each.listing for each in _kernels(state, launches, ())}


def _is_all_libraries(run: Run) -> bool:
    """Whether it launched only kernels such as torch's, so that another run would find no code."""
    launches = [each for case in run.timed_cases for each in _launches(case.candidate_ran)]
    return bool(launches) and not any(each.listing or each.code for each in launches)


def _launches(ran: Ran | None) -> tuple[Launch, ...]:
    return ran.launches if ran else ()


def _cases_with_code(run: Run) -> list[CaseResult]:
    return [
        case for case in run.cases if any(each.listing for each in _launches(case.candidate_ran))
    ]


def _has_code(state: KernelState, run: Run, case: str | None) -> bool:
    store = CodeStore(state.kernel.runs_folder)
    cases = _cases_with_code(run)
    # A run of all the cases can say that the spec has no such case.
    has_every_case = run.timed_cases and not run.is_partial
    if case and not has_every_case:
        cases = [each for each in cases if each.name == case]
    launches = (launch for each in cases for launch in _launches(each.candidate_ran))
    return any(store.has(launch.listing) for launch in launches if launch.listing)


def _view_of_profile(state: KernelState, record: ProfileRecord) -> CodeView:
    launches = [each.launch for each in record.lines]
    kernels = _kernels(state, launches, [record])
    if not kernels:
        raise Refusal(tr("{id} has no machine code of this project's kernels.", id=record.id))
    return CodeView(
        source_hash=record.source.source_hash,
        kernels=longest_first(kernels),
        run=record.run,
        case=record.call.case.name if record.call else None,
    )


def _view_of_run(state: KernelState, run: Run, name: str | None, needs_baseline: bool) -> CodeView:
    cases = {case.name: case for case in _cases_with_code(run)}
    if not cases:
        raise Refusal(tr("{id} launched no kernel whose machine code ktui has.", id=run.id))
    if name and name not in cases:
        message = tr("{id} has machine code for: {cases}.", id=run.id, cases=", ".join(cases))
        raise InputError(message)
    case = cases[name or _usual_case(state, run, cases, needs_baseline)]
    launches = _launches(case.candidate_ran)
    kernels = _kernels(state, launches, _profiles_of(state, case.name))
    if not kernels:
        raise Refusal(_why_missing(run))
    baseline = _kernels(state, _launches(case.baseline_ran), ()) if needs_baseline else []
    facts = {each.launch.listing: each.listing.facts for each in (*kernels, *baseline)}

    def facts_of(launch: Launch) -> CodeFacts | None:
        return facts.get(launch.listing)

    change = None
    if needs_baseline and case.baseline_ran:
        change = run.code_change if name is None else None
        change = change or change_in_cases([case], facts_of)
    return CodeView(
        source_hash=run.candidate.source_hash,
        kernels=longest_first(kernels),
        run=run.id,
        case=case.name,
        cases=tuple(cases),
        unread=tuple(dict.fromkeys(each.name for each in launches if each.listing not in facts)),
        is_unedited=run.unchanged,
        has_baseline=case.baseline_ran is not None,
        baseline=tuple(baseline),
        change=change,
    )


def _why_missing(run: Run) -> str:
    if run.code_change and run.code_change.why_unknown:
        return run.code_change.why_unknown
    return tr(
        "The machine code of {id} is not here. Git holds it only for decisions and profiles, and "
        "reading it needs nvdisasm and cuobjdump.",
        id=run.id,
    )


def _usual_case(
    state: KernelState, run: Run, cases: dict[str, CaseResult], needs_baseline: bool
) -> str:
    """The one that the summary describes, or that has samples, or else the longest."""
    if needs_baseline and run.code_change and run.code_change.case in cases:
        return run.code_change.case
    for record in reversed(state.profiles):
        case = cases.get(record.call.case.name) if record.call else None
        launches = _launches(case.candidate_ran) if case else ()
        if case and any(_is_sampled(launch, record) for launch in launches):
            return case.name

    def rank(name: str) -> tuple[bool, float]:
        case = cases[name]
        return case.in_verdict, case.candidate.median_us if case.candidate else 0

    return max(cases, key=rank)


def _profiles_of(state: KernelState, case: str) -> list[ProfileRecord]:
    """The latest first. A file that was added does not say which case it is of."""
    return [each for each in state.profiles[::-1] if not each.call or each.call.case.name == case]


def _is_sampled(launch: Launch, record: ProfileRecord) -> bool:
    """Samples outlast an edit that leaves the instructions and their launch as they were."""
    return any(
        each.is_sampled
        and each.launch == launch
        and (launch.code or each.launch.listing == launch.listing)
        for each in record.lines
    )


def _kernels(
    state: KernelState, launches: Iterable[Launch], records: Sequence[ProfileRecord]
) -> list[KernelCode]:
    store = CodeStore(state.kernel.runs_folder)
    read_samples = cache(store.read_samples)
    kernels = []
    for launch in launches:
        listing = store.read(launch.listing) if launch.listing else None
        if listing is None:
            continue
        record = next((each for each in records if _is_sampled(launch, each)), None)
        samples = read_samples(record.id).get(listing.facts.code) if record else None
        if record and samples and len(samples) == len(listing.sass):
            kernels.append(KernelCode(launch, listing, record.id, samples))
        else:
            kernels.append(KernelCode(launch, listing))
    return kernels
