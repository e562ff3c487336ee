"""All the variants that a race may choose from, as points on a few axes."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.knobs import AS_IS, ConfigList, Knob, KnobKind, KnobSetting, KnobValue, TunerConfig
from ktui.model.race import Params
from ktui.model.sweep import in_order
from ktui.runs.racing.constraints import Constraint

Point = tuple[int, ...]
"""The index of a choice on each axis."""

FILE = "file"
"""What a variant's whole file is called among its params."""

_MOST_LISTED = 100_000
_MOST_DRAWS = 200_000
_CONFIG_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
_MOST_RACED_WHOLE, _FEWEST_SEARCHED = 256, 64


def most_raced(size: int) -> int:
    """Return how many variants of a space are tried by default. A large one is searched."""
    if size <= _MOST_RACED_WHOLE:
        return size
    return max(_FEWEST_SEARCHED, min(_MOST_RACED_WHOLE, size // 10))


@dataclass(frozen=True)
class Varied:
    """A knob and its values. A key of an autotune list that has none keeps the list's."""

    knob: Knob
    values: tuple[KnobValue, ...] = ()


class VariantSpace:
    """Every combination of these knobs, autotune lists and files that meets the constraints.

    A list's configs are one axis. A key of theirs that is varied becomes an axis of its own.
    """

    def __init__(
        self,
        varied: Sequence[Varied],
        lists: Sequence[ConfigList] = (),
        files: Sequence[str] = (),
        constraints: Sequence[str] = (),
    ) -> None:
        self._varied = [each for each in varied if each.values]
        self._files = files
        self._axes: list[list[Params]] = [
            [{each.knob.name: value} for value in each.values] for each in self._varied
        ]
        self._lists = lists
        self._configs = [self._distinct(each) for each in lists]
        for each, configs in zip(lists, self._configs, strict=True):
            self._axes.append([self._params_of(each, config) for config in configs])
        if files:
            self._axes.append([{FILE: name} for name in files])
        self._constraints = [Constraint(text) for text in constraints]
        self._require_known_names()

    def _overrides(self, owner: ConfigList) -> dict[str, str]:
        """The list's keys that are varied, each with its knob's name."""
        knobs = (each.knob for each in self._varied)
        own = (knob for knob in knobs if (knob.file, knob.tuner) == (owner.file, owner.tuner))
        return {knob.name.rpartition(".")[2]: knob.name for knob in own}

    def _distinct(self, owner: ConfigList) -> list[TunerConfig]:
        """Configs that differ only in what is varied are one."""
        by_params: dict[str, TunerConfig] = {}
        for config in owner.configs:
            if self._overrides(owner) and not config.is_literal:
                message = tr(
                    "A config of {kernel} holds something that cannot be written as source, so "
                    "its list can only be raced as it is.",
                    kernel=owner.tuner,
                )
                raise InputError(message)
            by_params.setdefault(repr((self._params_of(owner, config), config.hook)), config)
        return list(by_params.values())

    def _params_of(self, owner: ConfigList, config: TunerConfig) -> Params:
        stated, overrides = config.keywords | config.options, self._overrides(owner)
        is_alone = len(self._lists) == 1 and not any(
            each.knob.name in stated and each.knob.kind is not KnobKind.CONFIG
            for each in self._varied
        )
        prefix = "" if is_alone else f"{owner.tuner}."
        return {
            prefix + key: "None" if value is None else value
            for key, value in stated.items()
            if key not in overrides
        }

    @cached_property
    def names(self) -> list[str]:
        """The names of all params."""
        return list(dict.fromkeys(name for axis in self._axes for each in axis for name in each))

    def _require_known_names(self) -> None:
        for constraint in self._constraints:
            if unknown := constraint.names.difference(self.names):
                message = tr(
                    "{text!r} speaks of {name}, which is not varied. These are: {known}.",
                    text=constraint.text,
                    name=min(unknown),
                    known=", ".join(self.names),
                )
                raise InputError(message)

    def params(self, point: Point) -> Params:
        """Return the values that a point has."""
        params: Params = {}
        for axis, index in zip(self._axes, point, strict=True):
            params |= axis[index]
        return params

    def changed(self, point: Point, has_value: Callable[[str, KnobValue], bool]) -> tuple[str, ...]:
        """Return the params that a point changes. `has_value` knows the knobs outside the lists."""
        params = self.params(point)
        knobs = (each.knob for each in self._varied if not each.knob.tuner)
        kept = {knob.name for knob in knobs if has_value(knob.name, params[knob.name])}
        kept |= {name for name, value in self._in_every_config.items() if params.get(name) == value}
        return tuple(name for name in params if name not in kept)

    def put_back(self, point: Point, has_value: Callable[[str, KnobValue], bool]) -> list[Point]:
        """Return the points that give one more knob outside the lists its value of today."""
        found = []
        for place, each in enumerate(self._varied):
            values = () if each.knob.tuner else each.values
            todays = [index for index, v in enumerate(values) if has_value(each.knob.name, v)]
            if todays and point[place] not in todays:
                found.append((*point[:place], todays[0], *point[place + 1 :]))
        return found

    def nearest_to_today(self, has_value: Callable[[str, KnobValue], bool]) -> Point:
        """Return a point at which each knob outside the lists has today's value, if it can."""
        point: Point = (0,) * len(self._axes)
        while nearer := self.put_back(point, has_value):
            point = nearer[0]
        return point

    @cached_property
    def _in_every_config(self) -> Params:
        """The params on which all of a list's configs agree today."""
        agreed: Params = {}
        for owner in self._lists:
            stated = [self._params_today(owner, config) for config in owner.configs]
            agreed.update(set.intersection(*(set(each.items()) for each in stated)))
        return agreed

    def _params_today(self, owner: ConfigList, config: TunerConfig) -> Params:
        stated = config.keywords | config.options
        overrides = self._overrides(owner).items()
        varied = {name: value for key, name in overrides if (value := stated.get(key)) is not None}
        return self._params_of(owner, config) | varied

    def setting(self, *points: Point) -> KnobSetting:
        """Return the first point's edit. Each autotune list also has the others' configs."""
        params = self.params(points[0])
        knobs = (each.knob for each in self._varied)
        values = {knob.name: params[knob.name] for knob in knobs if not knob.tuner}
        lists = []
        for number, owner in enumerate(self._lists):
            configs = {repr(each): each for each in (self._config(number, at) for at in points)}
            lists.append(replace(owner, configs=tuple(configs.values())))
        file = self._files[points[0][-1]] if self._files else None
        return KnobSetting(values, tuple(lists), file)

    def _config(self, number: int, point: Point) -> TunerConfig:
        config, params = (
            self._configs[number][point[len(self._varied) + number]],
            self.params(point),
        )
        keywords, options = dict(config.keywords), dict(config.options)
        for key, name in self._overrides(self._lists[number]).items():
            holder = options if key in _CONFIG_OPTIONS and key not in keywords else keywords
            holder[key] = params[name]
        return replace(config, keywords=keywords, options=options)

    def beside_todays_configs(self, setting: KnobSetting) -> KnobSetting:
        """Return an edit that adds a setting's configs to today's lists, and drops none."""
        lists = []
        for today, chosen in zip(self._lists, setting.lists, strict=True):
            known = [replace(each, index=0) for each in today.configs]
            if new := [each for each in chosen.configs if replace(each, index=0) not in known]:
                lists.append(replace(today, configs=(*today.configs, *new)))
        return replace(setting, lists=tuple(lists))

    @property
    def list_lengths(self) -> list[int]:
        """The number of configs in each autotune list, if nothing else is varied."""
        return [] if self._varied or self._files else list(map(len, self._configs))

    def differ_in_configs_alone(self, one: Point, other: Point) -> bool:
        """Whether one source can hold both, and leave the choice to its autotuners."""
        return replace(self.setting(one), lists=()) == replace(self.setting(other), lists=())

    def allows(self, point: Point) -> bool:
        """Whether a point meets the constraints. One that speaks of a computed value is met."""
        params = self.params(point)
        return all(
            any(params.get(name) == AS_IS for name in constraint.names) or constraint.holds(params)
            for constraint in self._constraints
        )

    @cached_property
    def listed(self) -> list[Point] | None:
        """Every point, unless there are too many to list."""
        if math.prod(map(len, self._axes)) > _MOST_LISTED:
            return None
        points = itertools.product(*(range(len(axis)) for axis in self._axes))
        return list(filter(self.allows, points))

    @property
    def size(self) -> int:
        """How many points there are. Where they cannot be listed, the constraints do not count."""
        return math.prod(map(len, self._axes)) if self.listed is None else len(self.listed)

    def sample(self, count: int, coin: random.Random) -> list[Point]:
        """Return up to so many points, at random."""
        if self.listed is not None:
            return coin.sample(self.listed, min(count, len(self.listed)))
        found: dict[Point, None] = {}
        for _ in range(_MOST_DRAWS):
            point = tuple(coin.randrange(len(axis)) for axis in self._axes)
            if self.allows(point):
                found[point] = None
            if len(found) == count:
                break
        return list(found)

    def require_a_point(self) -> None:
        """Refuse constraints that leave nothing to race."""
        if not self.sample(1, random.Random(0)):
            raise InputError(tr("No variant meets the constraints."))

    def neighbours(self, point: Point) -> Iterator[Point]:
        """Yield the points that differ from this one on one axis."""
        for place, axis in enumerate(self._axes):
            for index in range(len(axis)):
                other = (*point[:place], index, *point[place + 1 :])
                if other != point and self.allows(other):
                    yield other

    def two_steps_from(self, point: Point, draws: int, coin: random.Random) -> list[Point]:
        """Draw points that differ from this one on at most two axes."""
        places = [place for place, axis in enumerate(self._axes) if len(axis) > 1]
        found: dict[Point, None] = {}
        for _ in range(draws):
            other = list(point)
            for place in coin.choices(places, k=2):
                other[place] = coin.randrange(len(self._axes[place]))
            found[tuple(other)] = None
        return list(filter(self.allows, found))

    @cached_property
    def values(self) -> dict[str, list[KnobValue]]:
        """Each param's values, the numbers in their order."""
        found: dict[str, set[KnobValue]] = {name: set() for name in self.names}
        for choice in itertools.chain.from_iterable(self._axes):
            for name, value in choice.items():
                found[name].add(value)
        return {name: in_order(values) for name, values in found.items()}
