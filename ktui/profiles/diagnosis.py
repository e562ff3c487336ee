"""From a profile to its findings, the most time at stake first."""

from collections.abc import Iterator
from dataclasses import replace

from ktui.model.evidence import ProfiledCall
from ktui.model.profile import Format, Profile, ProfiledKernel
from ktui.profiles import causes, intensity, metrics, warps
from ktui.profiles.bounds import call_findings, kernel_bound
from ktui.profiles.finding import Finding

_KERNELS_DIAGNOSED = 40
# A bound says where to look, so it ranks as a small cause does.
_BOUND_WEIGHT = 0.1
_NEGLIGIBLE = 0.02
_MINOR_KERNEL = 0.005
_KEPT = (
    metrics.COUNTERS | intensity.COUNTERS | {warps.SM_THREADS, warps.SM_REGISTERS, warps.SM_SHARED}
)


def has_cuda_kernels(profile: Profile, call: ProfiledCall | None) -> bool:
    if profile.format in (Format.ASCEND_DETAILS, Format.ASCEND_SUMMARY):
        return False
    return call is None or call.environment.on_gpu or profile.format is not Format.TORCH


def diagnose(profile: Profile, call: ProfiledCall | None = None) -> tuple[Finding, ...]:
    weighted = [
        (_weight(finding), finding)
        for finding in (call_findings(profile, call) if call else ())
        if _weight(finding) >= _NEGLIGIBLE
    ]
    for kernel in profile.kernels[:_KERNELS_DIAGNOSED] if has_cuda_kernels(profile, call) else ():
        known = profile.total_us and kernel.total_us is not None
        share = (kernel.total_us or 0) / (profile.total_us or 1) if known else None
        for finding in _findings_in(kernel) if share is None or share >= _MINOR_KERNEL else ():
            stake = finding.at_stake and share and finding.at_stake * share
            placed = replace(finding, kernel=kernel.name, at_stake=stake)
            weighted.append((_weight(finding) * (1 if share is None else share), placed))
    return tuple(finding for _, finding in sorted(weighted, key=lambda pair: -pair[0]))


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
    yield from (finding for finding in found if _weight(finding) >= _NEGLIGIBLE)
    yield from causes.spills(values)
    yield from warps.top_stalls(values)


def trimmed(profile: Profile) -> Profile:
    """What is worth storing: the longest kernels, with the counters that ktui reads."""
    kernels = (
        replace(
            kernel,
            counters={k: v for k, v in sorted(kernel.counters.items()) if k in _KEPT},
            advice=(),
        )
        for kernel in profile.kernels[:_KERNELS_DIAGNOSED]
    )
    return replace(profile, kernels=tuple(kernels))
