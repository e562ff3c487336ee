"""Comparing the kernels that two sides launched."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ktui.code.occupancy import occupancy
from ktui.language import tr
from ktui.model.code import CodeFacts
from ktui.model.code_change import CodeChange, CodeState, KernelChange
from ktui.model.code_words import change_in_words
from ktui.model.kernel_names import stem_of
from ktui.model.launch import Launch
from ktui.model.run import CaseResult

FactsOf = Callable[[Launch], CodeFacts | None]
"""Gives what is known of a launched kernel's code."""

_OPCODES_NAMED = 4


def change_in_cases(
    cases: Sequence[CaseResult], facts_of: FactsOf, why_unknown: str | None = None
) -> CodeChange:
    """Say what the edit did in a run's cases."""
    by_case: dict[str, tuple[KernelChange, ...]] = {}
    is_all_known = True
    for case in sorted(cases, key=lambda each: (not each.representative, not each.in_verdict)):
        old, new = case.baseline_ran, case.candidate_ran
        if old and new:
            by_case[case.name] = kernel_changes(old.launches, new.launches, facts_of)
            is_all_known &= old.all_launches_known and new.all_launches_known
    if not by_case:
        return summarised(CodeChange(same_code=None))
    answers = {name: is_same_code(kernels) for name, kernels in by_case.items()}
    differing = [name for name in by_case if answers[name] is False]
    doubtful = [name for name in by_case if answers[name] is None]
    shown = (differing or doubtful or list(by_case))[0]
    if not is_all_known:
        why_unknown = tr("Without CUPTI, ktui sees only what Triton launches.")
    elif all(each.state is not CodeState.UNKNOWN for each in by_case[shown]):
        why_unknown = None
    change = CodeChange(
        same_code=answers[shown] if differing or is_all_known else None,
        case=shown if sum(case.timed for case in cases) > 1 else None,
        kernels=by_case[shown],
        why_unknown=why_unknown,
    )
    return summarised(change)


def summarised(change: CodeChange) -> CodeChange:
    """Add the change in words."""
    return replace(change, summary=change_in_words(change))


def is_same_code(kernels: Sequence[KernelChange]) -> bool | None:
    """Whether all of them are the same. One that is not known leaves that open."""
    states = {each.state for each in kernels}
    if states - {CodeState.SAME, CodeState.UNKNOWN}:
        return False
    return True if states == {CodeState.SAME} else None


def kernel_changes(
    old: Sequence[Launch], new: Sequence[Launch], facts_of: FactsOf
) -> tuple[KernelChange, ...]:
    """Compare the launches of one call on each side."""
    pairs = paired(_by_binary(old), _by_binary(new))
    return tuple(_compared(before, after, facts_of) for before, after in pairs)


def _by_binary(launches: Sequence[Launch]) -> list[Launch]:
    """One binary's launches as one, which has no size if there were several."""
    merged: dict[object, Launch] = {}
    for launch in launches:
        key = launch.name, launch.code or launch.listing
        if earlier := merged.get(key):
            launch = replace(earlier, grid=(), block=(), count=earlier.count + launch.count)
        merged[key] = launch
    return list(merged.values())


def paired(
    old: Sequence[Launch], new: Sequence[Launch]
) -> Iterator[tuple[Launch | None, Launch | None]]:
    """Give each of the candidate's launches the baseline's that it took the place of, if any."""
    likenesses: list[Callable[[Launch], object]] = [
        lambda launch: launch,
        lambda launch: (launch.name, launch.code),
        lambda launch: launch.name,
        lambda launch: stem_of(launch.name),
    ]
    left = list(old)
    partners: dict[int, Launch] = {}
    for likeness in likenesses:
        for index, launch in enumerate(new):
            alike = [each for each in left if likeness(each) == likeness(launch)]
            if index not in partners and alike and (launch.listing or alike[0].name == launch.name):
                partners[index] = alike[0]
                left.remove(alike[0])
    # A lone kernel of the user's is the same one under any name.
    lone_old = [each for each in left if each.listing]
    lone_new = [index for index, each in enumerate(new) if each.listing and index not in partners]
    if len(lone_old) == len(lone_new) == 1:
        partners[lone_new[0]] = lone_old[0]
        left.remove(lone_old[0])
    yield from ((partners.get(index), launch) for index, launch in enumerate(new))
    yield from ((launch, None) for launch in left)


def _compared(old: Launch | None, new: Launch | None, facts_of: FactsOf) -> KernelChange:
    if old is None or new is None:
        lone = old or new
        assert lone
        return KernelChange(name=lone.name, state=CodeState.REMOVED if old else CodeState.ADDED)
    before, after = facts_of(old), facts_of(new)
    if not (before and after):
        # Equal hashes need no disassembly, and torch's own kernels no hash.
        is_same = old.code == new.code and (new.code or old.name == new.name) and new.is_identified
        state = CodeState.SAME if is_same else CodeState.UNKNOWN
        return KernelChange(name=new.name, state=state, old=counts_of(old), new=counts_of(new))
    if before.code == after.code:
        state = CodeState.SAME
    elif before.text == after.text:
        state = CodeState.OTHER_DATA
    elif before.outline == after.outline:
        state = CodeState.RENAMED
    else:
        state = CodeState.CHANGED
    return KernelChange(
        name=new.name,
        state=state,
        old=counts_of(old, before),
        new=counts_of(new, after),
        opcodes=_opcode_gains(before, after),
    )


def counts_of(launch: Launch, facts: CodeFacts | None = None) -> dict[str, int]:
    """All that is counted of a kernel: by its launch, and by its code where that was read."""
    counts = {"launches": launch.count}
    if launch.registers is not None:
        counts["registers"] = launch.registers
    if facts:
        counts |= facts.counts
    if launch.shared_bytes is not None:
        counts["shared_bytes"] = launch.shared_bytes
    if launch.block:
        counts |= {"threads": math.prod(launch.block), "blocks": math.prod(launch.grid)}
    if launch.block and facts:
        resources = counts["registers"], counts["shared_bytes"], counts["threads"]
        if fitting := occupancy(facts.architecture, *resources):
            counts["occupancy"] = round(fitting.percent)
    return counts


def _opcode_gains(old: CodeFacts, new: CodeFacts) -> dict[str, int]:
    opcodes = sorted({*old.opcodes, *new.opcodes})
    gains = {each: new.opcodes.get(each, 0) - old.opcodes.get(each, 0) for each in opcodes}
    largest = sorted(filter(gains.get, gains), key=lambda each: -abs(gains[each]))
    return {each: gains[each] for each in largest[:_OPCODES_NAMED]}
