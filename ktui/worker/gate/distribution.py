"""Whether two functions' random results come from one distribution.

Some calls of the reference show what each element is usually like. Each further call, of either
function, then becomes a few numbers that say how usual it is. Calls are independent, so the
Kolmogorov-Smirnov test on those numbers holds however one call's elements depend on each other.
A few wrong elements would be lost in those numbers, so each element's mean is compared as well.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, takewhile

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

_RATE_OF_EACH_TEST = FALSE_ALARM_RATE / 2
# It takes more calls to meet all the values that a sampler can give.
_PILOT_CALLS, _MOST_PILOT_CALLS_FOR_INTEGERS = 64, 1024
_FEWEST_CALLS, _MOST_CALLS = 128, 1024
_PATIENCE_S = 1.0
_SAMPLED_ELEMENTS = 6144
# Multiples of an element's tolerance. One element alone must be further off than many together.
_RANGE_MARGIN, _ELEMENT_MARGIN = 4, 8
# Noise for both samples. In a feature that hardly varies, one element that rounds to the other
# side of its tolerance would otherwise decide.
_BLUR = 0.002


def require_same_distribution(
    reference: Sampler, kernel: Sampler, expected: Mapping[str, Expected], seed: int
) -> int:
    """Return how many calls of each were compared. Raises Invalid if the distributions differ."""
    usual = {name: _Usual(each, seed) for name, each in expected.items() if each.native.numel()}
    has_integers = any(each.is_integer for each in usual.values())
    for _ in _calls(_PILOT_CALLS, _MOST_PILOT_CALLS_FOR_INTEGERS if has_integers else _PILOT_CALLS):
        results = reference()
        for name, each in usual.items():
            each.learn(results[name])
    # The kernel comes last, as one that seeds torch would take the reference's randomness too.
    right = _features(reference, usual, _MOST_CALLS)
    right_means = {name: each.take_means() for name, each in usual.items()}
    own = _features(kernel, usual, len(next(iter(right.values()))))
    gaps = {name: (each.take_means() - right_means[name]).abs() for name, each in usual.items()}
    calls = len(next(iter(own.values())))
    worst = _unlike_feature(own, right, calls, seed) or _unlike_element(gaps, calls)
    if worst is None:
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


def _calls(fewest: int, most: int) -> Iterator[int]:
    """Count to `most`, or only to `fewest` or a little more if that takes long."""
    end = time.monotonic() + _PATIENCE_S
    return takewhile(lambda count: count < fewest or time.monotonic() <= end, range(most))


def _unlike_feature(
    own: Mapping[str, Tensor], right: Mapping[str, Tensor], calls: int, seed: int
) -> str | None:
    """Return the feature that differs most, if that is more than chance explains."""
    # Wei and Dudley's bound for two samples of one size, shared among the features.
    limit = math.sqrt(math.log(math.e * len(own) / _RATE_OF_EACH_TEST) / calls)
    generator = torch.Generator().manual_seed(seed)

    def blurred(values: Tensor) -> Tensor:
        return values[:calls].cpu().double() + _BLUR * torch.randn(calls, generator=generator)

    distances = {name: _distance(blurred(own[name]), blurred(right[name])) for name in own}
    worst = max(distances, key=distances.__getitem__)
    return worst if distances[worst] > limit else None


def _unlike_element(gaps: Mapping[str, Tensor], calls: int) -> str | None:
    """Name an element whose means are further apart than chance explains, if there is one."""
    # Hoeffding's bound for two means of numbers from 0 to 1, shared among all the means.
    means = sum(each.numel() for each in gaps.values())
    limit = math.sqrt(math.log(2 * means / _RATE_OF_EACH_TEST) / calls)
    for name, each in gaps.items():
        gap = each.amax(dim=0)
        if gap.max() > limit:
            return f"{name}{(gap == gap.max()).nonzero()[0].tolist() or ''}"
    return None


class _Usual:
    """What one output is usually like: each element's range, and some elements' every value.

    Each of those comes with partners in its row and in its column, which show a repeated pattern.
    """

    def __init__(self, expected: Expected, seed: int) -> None:
        like = dense(expected.native)
        self.shape = like.shape
        self.is_integer = not like.is_floating_point()
        self._tolerance = expected.tolerance
        is_coarse = like.is_floating_point() and like.element_size() <= 2
        self._coarse_format = torch.finfo(like.dtype) if is_coarse else None
        self._dtype = torch.float32 if like.element_size() < 4 else torch.float64
        in_row, in_column = _partner_distances(self.shape)
        self._groups = [1, len(in_row), len(in_column)]
        distances = torch.tensor([0, *in_row, *in_column])
        places = _spread_over(like.numel(), _SAMPLED_ELEMENTS // len(distances), seed)
        self._places = ((distances[:, None] + places) % like.numel()).flatten().to(like.device)
        self._low = self._high = self._flat(like)
        self._pilot: list[Tensor] = []
        self._sums = like.new_zeros((2, like.numel()), dtype=torch.float32)
        self._calls = 0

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
        slack = self._slack(values)
        outside = (beyond > _RANGE_MARGIN * slack).sum()
        width = self._high - self._low + 2 * _ELEMENT_MARGIN * slack
        from_middle = (values - (self._low + self._high) / 2) / width
        self._sums[0] += from_middle.nan_to_num_(0).clamp_(-0.5, 0.5)
        self._sums[1] += beyond > _ELEMENT_MARGIN * slack
        self._calls += 1
        return torch.cat([values[self._places], outside[None].to(values.dtype)])

    def take_means(self) -> Tensor:
        """Return each element's mean place in its range, and how often it was far outside it.

        Those are over the calls that were noted since the last time.
        """
        means = self._sums.view(2, *self.shape) / self._calls
        self._sums.zero_()
        self._calls = 0
        return means

    def ranks(self, sampled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each value's rank about the middle, its likelihood, and its usual sign."""
        pilot = torch.stack(self._pilot, dim=1).sort().values
        values = sampled.T.contiguous()
        slack = self._slack(values)
        low, high = pilot[:, :1], pilot[:, -1:]
        if self._is_only_rounding(low, high):
            slack *= low == high  # Neighbouring values must then count as different.
        below = torch.searchsorted(pilot, values - slack)
        up_to = torch.searchsorted(pilot, values + slack, right=True)
        rank = (below + up_to) / (2 * len(self._pilot)) - 0.5
        return rank, (up_to - below) / len(self._pilot), pilot.mean(dim=1, keepdim=True).sign()

    def _is_only_rounding(self, low: Tensor, high: Tensor) -> bool:
        """Whether all that is random is which of two neighbouring values an element takes.

        A few such elements say nothing: a small term that is dropped at random gives them too.
        """
        if self._coarse_format is None:
            return False
        size = low.abs().maximum(high.abs()).clamp(min=self._coarse_format.tiny)
        return bool((high - low <= size * self._coarse_format.eps).all())

    def with_partners(self, rank: Tensor) -> tuple[Tensor, ...]:
        """Split ranks into three: the chosen elements, and their partners of either kind."""
        return rank.view(sum(self._groups), -1, rank.shape[-1]).split_with_sizes(self._groups)


def _partner_distances(shape: torch.Size) -> tuple[list[int], list[int]]:
    """Return how far an element's partners are, in its row and in its column.

    The near ones are its neighbours. The far ones are a power of two away in each dimension, so
    they show blocks that all draw the same numbers.
    """

    def far(size: int) -> int:
        return 1 << max(size.bit_length() - 2, 0)

    *outer, row = shape or (1,)
    in_row, in_column, stride = {1, far(row), far(shape.numel())}, {row}, row
    for size in reversed(outer):
        if size > 1:
            in_column.add(far(size) * stride)
        stride *= size
    return sorted(in_row), sorted(in_column)


def _spread_over(count: int, most: int, seed: int) -> Tensor:
    """Return up to `most` places among so many, one at random from each equal stretch."""
    if count <= most:
        return torch.arange(count)
    jitter = torch.randint(count, (most,), generator=torch.Generator().manual_seed(seed))
    return (torch.arange(most) * count + jitter) // most


def _features(sampler: Sampler, usual: Mapping[str, _Usual], most: int) -> dict[str, Tensor]:
    """Make up to so many calls, and return each feature's value in each of them."""
    noted: dict[str, list[Tensor]] = {name: [] for name in usual}
    for _ in _calls(_FEWEST_CALLS, most):
        results = sampler()
        for name, each in usual.items():
            noted[name].append(each.note(results[name]))
    features: dict[str, Tensor] = {}
    likelihoods = {}
    for name, each in usual.items():
        calls = torch.stack(noted[name])
        rank, likelihoods[name], sign = each.ranks(calls[:, :-1])
        features |= dict(
            _features_of(name, rank, likelihoods[name], each.with_partners(rank * sign))
        )
        features[tr("how many elements of {name} are out of range", name=name)] = calls[:, -1]
        if each.is_integer:
            unseen = tr("values of {name} that the reference never gave", name=name)
            features[unseen] = (likelihoods[name] == 0).sum(dim=0)
    for one, other in combinations(usual, 2):
        if usual[one].shape == usual[other].shape:
            apart = (likelihoods[one] - likelihoods[other]).abs().mean(dim=0)
            features[tr("how {one} and {other} go together", one=one, other=other)] = apart
    return features


def _features_of(
    name: str, rank: Tensor, likelihood: Tensor, signed: tuple[Tensor, ...]
) -> Iterator[tuple[str, Tensor]]:
    here, in_row, in_column = signed
    yield tr("how likely the values of {name} are", name=name), likelihood.mean(dim=0)
    yield tr("the level of {name}", name=name), rank.mean(dim=0)
    yield tr("the size of {name}", name=name), torch.cat(signed).mean(dim=(0, 1))
    yield tr("the spread of {name}", name=name), rank.abs().mean(dim=0)
    yield tr("how alike the columns of {name} are", name=name), (here * in_row).mean(dim=(0, 1))
    yield tr("how alike the rows of {name} are", name=name), (here * in_column).mean(dim=(0, 1))


def _distance(one: Tensor, other: Tensor) -> float:
    """The largest gap between two samples' cumulative distributions."""
    points = torch.cat([one, other])
    shares = [torch.searchsorted(each.sort().values, points, right=True) for each in (one, other)]
    return float((shares[0] - shares[1]).abs().max()) / len(one)
