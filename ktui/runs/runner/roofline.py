"""The analytical roofline: the spec's FLOPs and bytes against the card's peaks."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ktui.language import tr, translatable
from ktui.model.job import Cache, Case, Environment
from ktui.model.run import Roofline
from ktui.project.config import Peaks
from ktui.worker.protocol import KernelCalls

# Boost clocks run a little above those that datasheets assume.
_BOOST_MARGIN = 1.1
# A measured peak is a library's rate, and a kernel on the same units can beat that.
_LIBRARY_MARGIN = 1.5
# Generous bounds on how many times faster than each wide format a card's narrowest can be.
_MOST_GAIN_BY_NARROWING = {"fp64": 16384, "fp32": 256, "tf32": 16, "fp16": 8, "bf16": 8}


@dataclass(frozen=True)
class Ceilings:
    """Peaks and where they come from: `config`, `datasheet` or `measured`."""

    peaks: Peaks
    source: str


def stated_ceilings(configured: Peaks | None, environment: Environment) -> Ceilings | None:
    """The peaks in ktui.toml, else the datasheet's. A MIG slice has only a part of those."""
    if configured:
        return Ceilings(configured, "config")
    if environment.uuid and environment.uuid.startswith("MIG-"):
        return None
    cards = tomllib.loads(Path(__file__).with_name("cards.toml").read_text())
    card = cards.get(environment.name)
    return Ceilings(msgspec.convert(card, Peaks), "datasheet") if card else None


def ceilings(
    worker: KernelCalls, configured: Peaks | None, environment: Environment, precision: str
) -> Ceilings | None:
    """Return the peaks that are stated, or else what the worker measures on the card."""
    stated = stated_ceilings(configured, environment)
    if stated or not environment.on_gpu:
        return stated
    rates = {}
    for name in _with_tensor_cores(precision):
        measured = worker.measure_peaks(name)
        if measured.tflops:
            rates[name] = measured.tflops
    return Ceilings(Peaks(measured.bandwidth_gb_s, rates), "measured")


def compute_peak(
    case: Case, time_us: float | None, precision: str, ceilings: Ceilings
) -> float | None:
    """The TFLOP/s that a kernel is held against, or None if no known peak can be its own.

    That is the peak of `precision`. A kernel that is past it must be using a narrower format, and
    gets the lowest peak that it is not past.
    """
    peaks = ceilings.peaks.tflops
    if precision not in peaks:
        return None
    reached = case.flops / time_us / 1e6 if case.flops and time_us else 0
    margin = _LIBRARY_MARGIN if ceilings.source == "measured" else _BOOST_MARGIN
    if reached <= peaks[precision] * margin:
        return peaks[precision]
    allowed = _with_tensor_cores(case.precision) if case.precision else tuple(peaks)
    rates = [rate for name, rate in peaks.items() if name in allowed]
    return min((rate for rate in rates if reached <= rate * margin), default=None)


def estimate(case: Case, time_us: float, precision: str, ceilings: Ceilings) -> Roofline | None:
    """Place a case under the roofline. Without a peak that it needs, its bound is `unknown`."""
    tflops = compute_peak(case, time_us, precision, ceilings)
    compute, memory = _floors_us(
        case.flops, case.bytes_moved, tflops, ceilings.peaks.bandwidth_gb_s
    )
    if compute is None and memory is None:
        return None
    if (case.flops and compute is None) or (case.bytes_moved and memory is None):
        bound = translatable("unknown")
    elif (compute or 0) > (memory or 0):
        bound = translatable("compute")
    else:
        bound = translatable("memory")
    return Roofline(
        floor_us=max(compute or 0, memory or 0),
        bound=bound,
        intensity=case.flops / case.bytes_moved if case.flops and case.bytes_moved else None,
        mfu=None if compute is None else compute / time_us,
        mbu=None if memory is None else memory / time_us,
        peaks_from=ceilings.source,
    )


def impossibility(
    case: Case, time_us: float, precision: str, ceilings: Ceilings, environment: Environment
) -> str | None:
    """Why no kernel could do the spec's work in this time, if that is so."""
    if ceilings.source == "measured":
        return None  # A good kernel may well beat the library that was measured.
    peaks = ceilings.peaks
    tflops = _highest_tflops(case, precision, peaks)
    # Writes may still be in L2 when the kernel ends, and with a warm cache reads come from it.
    cached = environment.l2_bytes * (1 if environment.cache is Cache.COLD else 2)
    moved = max(0, (case.bytes_moved or 0) - cached)
    compute, memory = _floors_us(case.flops, moved, tflops, peaks.bandwidth_gb_s)
    if compute and compute > time_us * _BOOST_MARGIN:
        rate = f"{(case.flops or 0) / time_us / 1e6:.4g} TFLOP/s"
        peak = f"{tflops:g}"
    elif memory and memory > time_us * _BOOST_MARGIN:
        rate = f"{(case.bytes_moved or 0) / time_us / 1e3:.4g} GB/s"
        peak = f"{peaks.bandwidth_gb_s:g}"
    else:
        return None
    return tr(
        "{rate} is above the peak of {peak}. Work is skipped, or the spec's formula is wrong.",
        rate=rate,
        peak=peak,
    )


def _highest_tflops(case: Case, precision: str, peaks: Peaks) -> float | None:
    """The rate that no kernel for this case can pass.

    Unless the spec states a precision, that is the card's highest. The inputs do not tell, as a
    kernel may quantise them, or take fp8 packed as uint8.
    """
    listed = peaks.tflops
    if case.precision:
        allowed = _with_tensor_cores(case.precision)
        return max((listed[name] for name in allowed if name in listed), default=None)
    if precision not in listed:
        return None
    if not listed.keys() <= _MOST_GAIN_BY_NARROWING.keys():
        return max(listed.values())
    # ktui.toml need not list the narrow formats that the card has.
    return min(rate * _MOST_GAIN_BY_NARROWING[name] for name, rate in listed.items())


def _with_tensor_cores(precision: str) -> tuple[str, ...]:
    """The rates that count as this precision's. Tensor cores multiply fp32 as tf32."""
    return ("fp32", "tf32") if precision == "fp32" else (precision,)


def _floors_us(
    flops: float | None, moved: float | None, tflops: float | None, gb_s: float | None
) -> tuple[float | None, float | None]:
    compute = flops / tflops / 1e6 if flops and tflops else None
    memory = moved / gb_s / 1e3 if moved and gb_s else None
    return compute, memory
