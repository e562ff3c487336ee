"""A GPU MODE task folder's `task.yml`: the files to stage, and the cases."""

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from ktui.errors import InputError
from ktui.language import tr
from ktui.project.overrides import Size
from ktui.storage import encoding, source_cache
from ktui.storage.files import refusing_deep_nesting

TASK_FILE = "task.yml"
REFERENCE = "reference.py"
NAMES = frozenset({"generate_input", "check_implementation"})

_SUBMISSION = "@SUBMISSION@"
_LONGEST_NAME = 24

Parameters = dict[str, Any]


class _File(msgspec.Struct, frozen=True):
    name: str
    source: str


class Task(msgspec.Struct, frozen=True):
    """What ktui reads of a `task.yml`."""

    files: tuple[_File, ...]
    benchmarks: tuple[Parameters, ...]
    tests: tuple[Parameters, ...] | None = None
    lang: str = "py"
    multi_gpu: bool = False

    def staged(self, file: str) -> dict[str, str]:
        """Each file's name among the staged ones, and its path from the same root as `file`."""
        return {
            each.name: os.path.normpath(PurePosixPath(file).parent / each.source)
            for each in self.files
            if each.source != _SUBMISSION
        }

    @property
    def _cases(self) -> tuple[Parameters, ...]:
        return (*self.benchmarks, *(self.tests or ()))

    def size_names(self) -> list[str]:
        """The parameters that any of its cases has."""
        return _parameter_names(self._cases)

    def spec_names(self, sizes: Mapping[str, Size]) -> dict[str, object]:
        """The cases under the names that a ktui spec gives them, with `sizes` set in each."""
        return {
            "CASES": _named(self.benchmarks, sizes, "", "benchmark"),
            "EDGE_CASES": _named(self.tests or (), sizes, "test ", "test"),
        }


def _parameter_names(cases: Iterable[Parameters]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(cases)))


def _named(
    listed: tuple[Parameters, ...], sizes: Mapping[str, Size], prefix: str, word: str
) -> dict[str, Parameters]:
    """The cases, named by what tells them apart if that is short, and else by number."""
    cases = [{**case, **sizes} for case in listed]
    if sizes:
        # At the same sizes, cases may differ in nothing but their seed.
        distinct = {repr(case | {"seed": 0}): case for case in cases}
        cases = list(distinct.values())
    varying = [key for key in _parameter_names(cases) if key != "seed" and _varies(key, cases)]
    names = [_name_of(case, varying) for case in cases]
    if len(set(names)) == len(names) and all(0 < len(name) <= _LONGEST_NAME for name in names):
        return {prefix + name: case for name, case in zip(names, cases, strict=True)}
    return {f"{word} {number}": case for number, case in enumerate(cases, start=1)}


def _varies(key: str, cases: list[Parameters]) -> bool:
    return len({repr(case.get(key)) for case in cases}) > 1


def _name_of(case: Parameters, keys: list[str]) -> str:
    return ",".join(f"{key}={case[key]}" for key in keys if key in case)


def parse_task(path: Path, content: bytes) -> Task:
    """The task in a `task.yml`. Raises, naming `path`, if it is none that ktui can run."""
    # Imported here, as most projects have no task, and the app's first frame should not wait.
    import yaml

    try:
        with refusing_deep_nesting(path):
            task = msgspec.convert(yaml.safe_load(_decoded(content)), Task)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: {error.problem}") from error
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: {tr('this is no GPU MODE task.')} {cause}") from error
    if objection := _objection(task):
        raise InputError(f"{path}: {objection}")
    return task


def _decoded(content: bytes) -> str:
    # Every run reads its task, and should not wait for chardet to load.
    context = ("encoding", source_cache.code_version([Path(encoding.__file__)]))
    codec = source_cache.cached(str, content, context, lambda: encoding.encoding_of(content))
    return content.decode(codec, errors="replace")


def _objection(task: Task) -> str | None:
    cases = task._cases
    if task.multi_gpu or any(case.get("world_size", 1) != 1 for case in cases):
        return tr("this task needs several GPUs, and ktui measures on one.")
    if task.lang != "py":
        return tr("this task's lang is {lang}. ktui runs those in Python.", lang=task.lang)
    if not task.benchmarks:
        return tr("it lists no benchmarks.")
    if REFERENCE not in task.staged(TASK_FILE):
        return tr("its files have no {name}.", name=REFERENCE)
    for name in (PurePosixPath(each.name) for each in task.files):
        if name.is_absolute() or ".." in name.parts or not name.name:
            return tr("{name} would be staged outside the task's folder.", name=name)
    return None
