"""What the user states for a roofline check. No peak has a default."""

import math
from dataclasses import dataclass
from enum import StrEnum
from os.path import expanduser
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.profiles.numbers import Notation, NumberError

MAC_THRESHOLD, INT8_SCALE = 0.8, 2.0

# Wide enough for any card, and narrow enough that a factor of 1000 falls outside.
_LEAST_TB_S, _MOST_TB_S = 0.02, 19
_MOST_TFLOPS = 20_000
_INT8_BITS = 8


class BandwidthUnit(StrEnum):
    """The unit that the bandwidth is given in."""

    TB_S = "TB/s"
    GB_S = "GB/s"


@dataclass(frozen=True, kw_only=True)
class AscendSettings:
    """The card's peaks, and which launches count. Raises for a value that cannot be."""

    tflops: float
    bandwidth: float
    bandwidth_unit: BandwidthUnit = BandwidthUnit.TB_S
    mac_threshold: float = MAC_THRESHOLD
    int8_scale: float = INT8_SCALE

    def __post_init__(self) -> None:
        for label, value in (
            (tr("Peak TFLOPS"), self.tflops),
            (tr("Bandwidth"), self.bandwidth),
            (tr("INT8 scale"), self.int8_scale),
        ):
            if not 0 < value < math.inf:
                raise InputError(tr("{label} must be a number above 0.", label=label))
        if not 0 <= self.mac_threshold <= 1:
            raise InputError(tr("The MAC threshold is a ratio from 0 to 1, such as 0.8."))

    @property
    def bytes_per_us(self) -> float:
        return self.bandwidth * (1e6 if self.bandwidth_unit is BandwidthUnit.TB_S else 1e3)

    def flops_per_us(self, operand_bits: int | None) -> float:
        """The peak for operands of this width."""
        peak = self.tflops * 1e6
        if operand_bits and operand_bits <= _INT8_BITS:
            return peak * self.int8_scale
        return peak

    def reaches_threshold(self, mac_ratio: float | None) -> bool:
        """Whether a launch counts. A threshold of 0 admits all, also one without a ratio."""
        return not self.mac_threshold or (mac_ratio is not None and mac_ratio >= self.mac_threshold)

    @property
    def warnings(self) -> list[str]:
        """A sentence for each peak that looks to be in the wrong unit."""
        found = []
        if not _LEAST_TB_S <= self.bytes_per_us / 1e6 <= _MOST_TB_S:
            found.append(
                tr(
                    "A bandwidth of {bandwidth:g} {unit} looks like the wrong unit. "
                    "1.2 TB/s is 1200 GB/s.",
                    bandwidth=self.bandwidth,
                    unit=self.bandwidth_unit,
                )
            )
        if self.tflops > _MOST_TFLOPS:
            found.append(
                tr("A peak of {tflops:g} TFLOPS looks like the wrong unit.", tflops=self.tflops)
            )
        return found


def typed_number(label: str, text: str) -> float:
    """A figure from a form, where 1,200 and 1,2 both mean what they seem to."""
    try:
        value = Notation(".").read(text.replace("。", "."))
    except NumberError as error:
        raise InputError(f"{label}: {error}") from None
    if value is None:
        raise InputError(tr("{label} is missing.", label=label))
    return value


def typed_path(text: str) -> Path:
    """A path from a form, with `~` expanded."""
    if not text.strip():
        raise InputError(tr("{label} is missing.", label=tr("File")))
    # Unlike Path's, this leaves the ~ of an unknown user alone.
    return Path(expanduser(text.strip()))  # noqa: PTH111
