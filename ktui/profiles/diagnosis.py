"""From a profile to its findings, the most time at stake first."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ktui.model.code import SourceLine
from ktui.model.evidence import HOTTEST, ProfiledCall, ProfileRecord
from ktui.model.headroom import LAUNCH_US
from ktui.model.kernel_names import names_in, stem_of
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.profiles import causes, in_use, intensity, metrics, warps
from ktui.profiles.bounds import call_findings, kernel_bound
from ktui.profiles.finding import Finding
from ktui.techniques.technique import Symptom

_KERNELS_DIAGNOSED = 40
# A bound says where to look, so it ranks as a small cause does.
_BOUND_WEIGHT = 0.1
_NEGLIGIBLE_WEIGHT = 0.02
_MINOR_KERNEL_SHARE = 0.005
# These use few blocks on purpose, and their time goes to the links and to the other ranks.
_COLLECTIVE = re.compile(
    r"nccl|rccl|all_?(?:reduce|gather|to_?all)|reduce_?scatter|cross_device", re.I
)
_CULPRITS_OF = {
    Symptom.UNCOALESCED: "excess_sectors",
    Symptom.SPILLS: "spills",
    Symptom.MEMORY_BOUND: HOTTEST,
    Symptom.COMPUTE_BOUND: HOTTEST,
    Symptom.LATENCY_BOUND: HOTTEST,
}
_STORED_COUNTERS = (
    metrics.COUNTERS | in_use.COUNTERS | {warps.SM_THREADS, warps.SM_REGISTERS, warps.SM_SHARED}
)


def has_cuda_kernels(profile: Profile, call: ProfiledCall | None) -> bool:
    """Whether it lists CUDA kernels, and not an NPU's or the CPU's operators."""
    if profile.format in (Format.ASCEND_DETAILS, Format.ASCEND_SUMMARY):
        return False
    return call is None or call.environment.on_gpu or profile.format is not Format.TORCH


def diagnose(profile: Profile, call: ProfiledCall | None = None) -> tuple[Finding, ...]:
    """All that holds the call and its longest kernels back, the most time at stake first."""
    weighted: list[tuple[float, Finding]] = []
    if call:
        used = tuple(sorted(in_use.techniques_throughout(profile)))
        for finding in call_findings(profile, call):
            if _weight(finding) >= _NEGLIGIBLE_WEIGHT:
                weighted.append((_weight(finding), replace(finding, in_use=used)))
    if has_cuda_kernels(profile, call):
        names = names_in(profile)
        for kernel in profile.kernels[:_KERNELS_DIAGNOSED]:
            weighted += _weighted_findings(kernel, names[kernel.name], _share_of(kernel, profile))
    weighted.sort(key=lambda pair: -pair[0])
    return tuple(finding for _, finding in weighted)


def diagnose_recorded(record: ProfileRecord) -> tuple[Finding, ...]:
    """The same for a recorded profile, whose findings may also name lines."""
    findings = diagnose(record.profile, record.call)
    return tuple(replace(each, lines=_lines_behind(each, record)) for each in findings)


def _lines_behind(finding: Finding, record: ProfileRecord) -> tuple[SourceLine, ...]:
    kernel = record.lines_of(finding.kernel) if finding.kernel else None
    if kernel is None:
        return ()
    metric = finding.target
    if not metric.startswith("stall_"):
        metric = _CULPRITS_OF.get(finding.symptom, metric)
    return kernel.culprits.get(metric, ())


def _share_of(kernel: ProfiledKernel, profile: Profile) -> float | None:
    if kernel.total_us is None or not profile.total_us:
        return None
    return kernel.total_us / profile.total_us


def _weighted_findings(
    kernel: ProfiledKernel, shown_name: str, share: float | None
) -> Iterator[tuple[float, Finding]]:
    """The kernel's findings, with their stakes scaled by its `share` of the profile's time."""
    is_minor = share is not None and share < _MINOR_KERNEL_SHARE
    if is_minor or _COLLECTIVE.search(stem_of(kernel.name)):
        return
    used = tuple(sorted(in_use.techniques_in(kernel)))
    for found in _findings_in(kernel):
        finding = replace(found, kernel=kernel.name, shown_name=shown_name, in_use=used)
        if finding.at_stake:
            finding = replace(finding, at_stake=min(finding.at_stake, _above_the_launch(kernel)))
        weight, stake = _weight(finding), finding.at_stake
        if share is not None:
            weight *= share
        if stake:
            stake = None if share is None else stake * share
        yield weight, replace(finding, at_stake=stake)


def _above_the_launch(kernel: ProfiledKernel) -> float:
    """The share of a kernel's time that an empty kernel would not take."""
    if not kernel.total_us:
        return 1
    return max(0, 1 - LAUNCH_US * kernel.launches / kernel.total_us)


def _weight(finding: Finding) -> float:
    return _BOUND_WEIGHT if finding.at_stake is None else finding.at_stake


def _findings_in(kernel: ProfiledKernel) -> Iterator[Finding]:
    values = metrics.values_of(kernel)
    if bound := kernel_bound(values):
        yield bound
    found = (
        *causes.uncoalesced(values),
        *causes.bank_conflicts(values),
        *causes.divergence(values),
        *causes.idle_multiprocessors(values),
        *causes.idle_tensor_cores(kernel.name, values),
        *warps.low_occupancy(kernel.name, values, kernel.counters),
    )
    yield from (finding for finding in found if _weight(finding) >= _NEGLIGIBLE_WEIGHT)
    yield from causes.spills(values)
    yield from warps.top_stalls(values)


def trimmed(profile: Profile) -> Profile:
    """What is worth storing: the longest kernels, with the counters that ktui reads."""
    kernels = []
    for kernel in profile.kernels[:_KERNELS_DIAGNOSED]:
        counters = {
            name: value
            for name, value in sorted(kernel.counters.items())
            if name in _STORED_COUNTERS or intensity.reads(name)
        }
        kernels.append(replace(kernel, counters=counters, advice=()))
    return replace(profile, kernels=tuple(kernels))
