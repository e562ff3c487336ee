"""Whether two functions' random results come from one distribution.

Some calls of the reference show what each element is usually like. Each further call, of either
function, then becomes a few numbers that say how usual it is. Calls are independent, so the
Kolmogorov-Smirnov test on those numbers holds however one call's elements depend on each other.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations

import torch
from torch import Tensor

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.worker.gate.expected import Expected
from ktui.worker.tensors import dense

Sampler = Callable[[], Mapping[str, object]]
"""Makes one call, and returns its outputs and gradients by name."""

FALSE_ALARM_RATE = 1e-6
"""At most how often a comparison refuses a function that has the reference's distribution."""

_PILOT_CALLS = 64
_FEWEST_CALLS, _MOST_CALLS = 128, 1024
_PATIENCE_S = 1.0
_SAMPLED_ELEMENTS = 2048
_RANGE_MARGIN = 4


def require_same_distribution(
    reference: Sampler, kernel: Sampler, expected: Mapping[str, Expected], seed: int
) -> int:
    """Return how many calls of each were compared. Raises Invalid if the distributions differ."""
    usual = {name: _Usual(each, seed) for name, each in expected.items() if each.native.numel()}
    for _ in range(_PILOT_CALLS):
        results = reference()
        for name, each in usual.items():
            each.learn(results[name])
    # The kernel comes last, as one that seeds torch would take the reference's randomness too.
    right = _features(reference, usual, _MOST_CALLS)
    own = _features(kernel, usual, len(next(iter(right.values()))))
    calls = len(next(iter(own.values())))
    # Wei and Dudley's bound for two samples of one size, shared among the features.
    limit = math.sqrt(math.log(math.e * len(own) / FALSE_ALARM_RATE) / calls)
    distances = {feature: _distance(own[feature], right[feature][:calls]) for feature in own}
    worst = max(distances, key=distances.__getitem__)
    if distances[worst] <= limit:
        return calls
    message = tr(
        "over {calls} calls, the results are not distributed as the reference's are. "
        "They differ most in {feature}.",
        calls=calls,
        feature=worst,
    )
    advice = ""
    if all(bool((values == values[0]).all()) for values in own.values()):
        advice = tr(
            "Every call gave the same. If an argument seeds the kernel, name it seed in the "
            "reference, and ktui will vary it."
        )
    raise Invalid(Problem(Fault.MISMATCH, message, advice=advice))


class _Usual:
    """What one output is usually like: each element's range, and some elements' every value.

    Each of those comes with the next in its row and the next in its column.
    """

    def __init__(self, expected: Expected, seed: int) -> None:
        like = dense(expected.native)
        self.shape = like.shape
        self._tolerance = expected.tolerance
        self._rounds_coarsely = like.is_floating_point() and like.element_size() <= 2
        self._dtype = torch.float32 if like.element_size() < 4 else torch.float64
        count, row = like.numel(), like.shape[-1] if like.dim() else 1
        places = torch.arange(count)
        if count > _SAMPLED_ELEMENTS:
            generator = torch.Generator().manual_seed(seed)
            places = torch.randint(count, (_SAMPLED_ELEMENTS,), generator=generator)
        self._places = (torch.cat([places, places + 1, places + row]) % count).to(like.device)
        self._low = self._high = self._flat(like)
        self._pilot: list[Tensor] = []

    def _flat(self, output: object) -> Tensor:
        assert isinstance(output, Tensor)
        return dense(output).to(self._dtype).flatten().nan_to_num(torch.finfo(self._dtype).max / 4)

    def _slack(self, values: Tensor) -> Tensor:
        return values.abs() * self._tolerance.rtol + self._tolerance.atol

    def learn(self, output: object) -> None:
        values = self._flat(output)
        self._low, self._high = self._low.minimum(values), self._high.maximum(values)
        self._pilot.append(values[self._places])

    def note(self, output: object) -> Tensor:
        """Return a call's sampled elements, and last the count of all that are out of range."""
        values = self._flat(output)
        beyond = (self._low - values).maximum(values - self._high)
        outside = (beyond > _RANGE_MARGIN * self._slack(values)).sum()
        return torch.cat([values[self._places], outside[None].to(values.dtype)])

    def ranks(self, sampled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each value's rank about the middle, its likelihood, and its usual sign."""
        pilot = torch.stack(self._pilot, dim=1).sort().values
        values = sampled.T.contiguous()
        slack = self._slack(values)
        if self._rounds_coarsely:
            # Where only the rounding is random, neighbouring values must count as different.
            spread = pilot[:, -1:] - pilot[:, :1]
            slack *= (spread == 0) | (spread > self._slack(pilot[:, :1]))
        below = torch.searchsorted(pilot, values - slack)
        up_to = torch.searchsorted(pilot, values + slack, right=True)
        rank = (below + up_to) / (2 * _PILOT_CALLS) - 0.5
        return rank, (up_to - below) / _PILOT_CALLS, pilot.mean(dim=1, keepdim=True).sign()


def _features(sampler: Sampler, usual: Mapping[str, _Usual], most: int) -> dict[str, Tensor]:
    """Make up to so many calls, and return each feature's value in each of them."""
    noted: dict[str, list[Tensor]] = {name: [] for name in usual}
    end = time.monotonic() + _PATIENCE_S
    for count in range(most):
        if count >= _FEWEST_CALLS and time.monotonic() > end:
            break
        results = sampler()
        for name, each in usual.items():
            noted[name].append(each.note(results[name]))
    features: dict[str, Tensor] = {}
    likelihoods = {}
    for name, each in usual.items():
        calls = torch.stack(noted[name])
        rank, likelihoods[name], sign = each.ranks(calls[:, :-1])
        features |= dict(_features_of(name, rank, likelihoods[name], sign))
        features[tr("how many elements of {name} are out of range", name=name)] = calls[:, -1]
    for one, other in combinations(usual, 2):
        if usual[one].shape == usual[other].shape:
            apart = (likelihoods[one] - likelihoods[other]).abs().mean(dim=0)
            features[tr("how {one} and {other} go together", one=one, other=other)] = apart
    return features


def _features_of(
    name: str, rank: Tensor, likelihood: Tensor, sign: Tensor
) -> Iterator[tuple[str, Tensor]]:
    here, in_row, in_column = (rank * sign).chunk(3)
    yield tr("how likely the values of {name} are", name=name), likelihood.mean(dim=0)
    yield tr("the level of {name}", name=name), rank.mean(dim=0)
    yield tr("the size of {name}", name=name), here.mean(dim=0)
    yield tr("the spread of {name}", name=name), rank.abs().mean(dim=0)
    yield tr("how alike the columns of {name} are", name=name), (here * in_row).mean(dim=0)
    yield tr("how alike the rows of {name} are", name=name), (here * in_column).mean(dim=0)


def _distance(one: Tensor, other: Tensor) -> float:
    """The largest gap between two samples' cumulative distributions."""
    points = torch.cat([one, other])
    shares = [torch.searchsorted(each.sort().values, points, right=True) for each in (one, other)]
    return float((shares[0] - shares[1]).abs().max()) / len(one)
