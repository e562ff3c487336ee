"""A program's autotune lists: describing them, and running it with others."""

import copy
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ktui.model.knobs import ConfigList, TunerConfig
from ktui.worker.kernel import LoadedKernel
from ktui.worker.namespace import Namespace
from ktui.worker.tuning.steering import Tuners

NamedTuners = Mapping[tuple[str, str], Any]
"""Triton's autotuners, by their kernel's file and name."""

_LITERALS = (bool, int, float, str, type(None))
_USUAL_OPTIONS = {"num_ctas": 1}


def own_tuners(tuners: Iterable[Any], namespace: Namespace) -> NamedTuners:
    """Return those of these autotuners that the program defines."""
    found = {}
    for tuner in tuners:
        function = inspect.unwrap(tuner.base_fn)
        if file := namespace.relative(function.__code__.co_filename):
            found[file, function.__name__] = tuner
    return found


def config_lists(tuners: NamedTuners) -> list[ConfigList]:
    """Return each autotuner's list."""
    lists = []
    for (file, kernel), tuner in tuners.items():
        module = inspect.unwrap(tuner.base_fn).__globals__
        names = {id(value): name for name, value in module.items()}
        configs = (_described(index, each, names) for index, each in enumerate(tuner.configs))
        lists.append(ConfigList(file, kernel, tuple(configs), len(tuner.configs)))
    return lists


def with_lists(
    kernel: LoadedKernel, tuners: NamedTuners, lists: Sequence[ConfigList]
) -> LoadedKernel:
    """Return a kernel that shares this one's modules, and runs with these lists."""
    replaced = {}
    for each in lists:
        tuner = tuners[each.file, each.tuner]
        replaced[tuner] = [_changed(tuner.configs[config.index], config) for config in each.configs]
    twin = copy.copy(kernel)
    twin.tuners = Tuners(replaced)
    return twin


def _changed(original: Any, wanted: TunerConfig) -> Any:
    config = copy.copy(original)
    if wanted.is_literal:
        vars(config).update(wanted.options, kwargs=dict(wanted.keywords))
    return config


def _described(index: int, config: Any, global_names: dict[int, str]) -> TunerConfig:
    stated = config.all_kwargs()
    options = {
        name: value
        for name, value in stated.items()
        if name not in config.kwargs and value != _USUAL_OPTIONS.get(name)
    }
    hook = global_names.get(id(config.pre_hook)) if config.pre_hook else None
    is_literal = all(type(value) in _LITERALS for value in stated.values())
    if config.pre_hook and not hook:
        is_literal = False
    return TunerConfig(index, _plain(config.kwargs), _plain(options), hook, is_literal)


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value if type(value) in _LITERALS else str(getattr(value, "__name__", value))
        for name, value in values.items()
    }
