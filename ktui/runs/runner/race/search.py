"""Choosing what to compile next, in a space that is too large to race whole.

A Gaussian process is fitted to the times so far. Each wave takes the points that it expects to be
fastest, with an allowance for doubt. It is told of each pick, so a wave does not crowd in one spot.
"""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ktui.runs.racing.space import Point, VariantSpace

_Array = NDArray[np.float64]

WAVE = 16
"""How many points are picked at a time."""

_POOL = 4000
_BEST_LOOKED_AROUND = 4
_ONE_TRADE_IN = 4
# In standard deviations.
_DOUBT, _FAILURE_PENALTY = 2.0, 1.0
# Variants that are hopeless teach no more than those that take this many times as long as the best.
_HOPELESS = 3.0
# A loss counts by its logarithm beyond this share, so that the fit is finest among the best.
_FINE_LOSS = 0.1
_NOISE = 0.01
_REACHES = (0.25, 0.5, 1.0, 2.0, 4.0, 16.0)
_FEWEST_TO_FIT = 8


class Search:
    """Picks points of a space by what is known of others. `start` is the likeliest to work."""

    def __init__(self, space: VariantSpace, coin: random.Random, start: Point) -> None:
        self._space = space
        self._start = [start] if space.allows(start) else []
        self._coin = coin
        self._values = {name: each for name, each in space.values.items() if len(each) > 1}

    def next_wave(self, known: Mapping[Point, float | None], count: int) -> list[Point]:
        """Return up to so many new points. `known` has each time, or None for a failure."""
        timed = sorted((each for each in known if known[each]), key=lambda each: known[each] or 0)
        around = list(chain.from_iterable(map(self._space.neighbours, timed[:_BEST_LOOKED_AROUND])))
        self._coin.shuffle(around)
        # The order counts only while few have worked. Others that do are then likely near them.
        offered = dict.fromkeys([*self._start, *around, *self._space.sample(_POOL, self._coin)])
        pool = [point for point in offered if point not in known]
        if len(timed) < _FEWEST_TO_FIT:
            return pool[:count]
        fit = _Fit(self._places(timed), _scores([known[each] or 0 for each in timed]))
        if failed := [each for each in known if not known[each]]:
            fit.add_failures(self._places(failed))
        # A deeper tile may win only with fewer stages, while neither change does alone.
        near = self._space.two_steps_from(timed[0], _POOL, self._coin)
        trades = [point for point in near if point not in known]
        picked = [*self._picks(fit, trades, count // _ONE_TRADE_IN), *self._picks(fit, pool, count)]
        return list(dict.fromkeys(picked))[:count]

    def _picks(self, fit: "_Fit", pool: Sequence[Point], count: int) -> list[Point]:
        if len(pool) <= count:
            return list(pool)
        return [pool[index] for index in fit.picks(self._places(pool), count)]

    def _places(self, points: Sequence[Point]) -> _Array:
        """Each param runs from 0 to 1, by the rank of its value. One that is left out is 0."""
        ranks = {
            name: {value: rank / (len(values) - 1) for rank, value in enumerate(values)}
            for name, values in self._values.items()
        }
        rows = []
        for params in map(self._space.params, points):
            rows.append([ranks[name][params[name]] if name in params else 0 for name in ranks])
        return np.array(rows, dtype=float)


def _scores(times_us: Sequence[float]) -> _Array:
    best = min(times_us)
    losses = [min(each / best, _HOPELESS) - 1 for each in times_us]
    scores = np.log1p(np.array(losses) / _FINE_LOSS)
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))


def _likeness(one: _Array, other: _Array, reaches: _Array) -> _Array:
    """Matérn's 3/2 kernel, with a reach for each param."""
    one, other = one / reaches, other / reaches
    squares = (one**2).sum(1)[:, None] + (other**2).sum(1)[None, :] - 2 * one @ other.T
    distance = np.sqrt(3 * np.maximum(squares, 0))
    return np.asarray((1 + distance) * np.exp(-distance))


class _Fit:
    def __init__(self, places: _Array, scores: _Array) -> None:
        self._places = places
        self._scores = scores
        self._reaches = np.ones(places.shape[1])
        for param in 2 * list(range(places.shape[1])):
            self._reaches[param] = min(_REACHES, key=lambda reach: self._misfit(param, reach))

    def _factor(self, reaches: _Array) -> _Array:
        likeness = _likeness(self._places, self._places, reaches)
        return np.asarray(np.linalg.cholesky(likeness + _NOISE * np.eye(len(likeness))), float)

    def _misfit(self, param: int, reach: float) -> float:
        """The negative log-likelihood, at the scale that suits these reaches best."""
        reaches = self._reaches.copy()
        reaches[param] = reach
        factor = self._factor(reaches)
        squares = float((np.linalg.solve(factor, self._scores) ** 2).sum()) + _NOISE
        return len(factor) * math.log(squares) / 2 + float(np.log(factor.diagonal()).sum())

    def add_failures(self, places: _Array) -> None:
        """Count failures as only a little worse than expected there.

        The best variant is often the largest that fits, and a cliff would hide it.
        """
        factor = self._factor(self._reaches)
        explained = np.linalg.solve(factor, _likeness(self._places, places, self._reaches))
        expected = explained.T @ np.linalg.solve(factor, self._scores)
        self._places = np.vstack([self._places, places])
        self._scores = np.concatenate([self._scores, expected + _FAILURE_PENALTY])

    def picks(self, pool: _Array, count: int) -> list[int]:
        factor = self._factor(self._reaches)
        explained = np.linalg.solve(factor, _likeness(self._places, pool, self._reaches))
        whitened = np.linalg.solve(factor, self._scores)
        means, scale = explained.T @ whitened, math.sqrt((whitened**2).mean())
        picked: list[int] = []
        for _ in range(count):
            variances = np.maximum(1 - (explained**2).sum(0), 0)
            hopes = means - _DOUBT * scale * np.sqrt(variances)
            hopes[picked] = math.inf
            pick = int(hopes.argmin())
            picked.append(pick)
            shared = (
                _likeness(pool[[pick]], pool, self._reaches)[0] - explained[:, pick] @ explained
            )
            explained = np.vstack([explained, shared / math.sqrt(variances[pick] + _NOISE)])
        return picked
