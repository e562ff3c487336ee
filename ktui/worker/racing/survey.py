"""Finding out what Triton would compile for a call, without compiling or launching any of it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from ktui.worker.gate.allocations import allocating_with, bytes_of, new_storage


@dataclass(frozen=True)
class Compilation:
    """A kernel that is not in Triton's cache. `run` puts it there, and needs no GPU."""

    kernel: str
    run: Callable[[], Any]


@dataclass
class Surveyed:
    """The missing kernels by their identity, and the autotuners that were launched."""

    compilations: dict[str, Compilation] = field(default_factory=dict)
    tuners: dict[Any, None] = field(default_factory=dict)


class _NotCached(BaseException):
    """Ends a compilation where it would begin its work. Triton catches every `Exception`."""


_surveys: list[Surveyed] = []


@cache
def allow_surveys() -> None:
    """Call this before any launch, as each kernel keeps the `compile` that it first finds."""
    package: Any = sys.modules.get("triton.compiler")
    if package:
        package.compile = partial(_compile, package.compile)


def _compile(plain: Callable[..., Any], source: Any, *arguments: Any, **options: Any) -> Any:
    if not _surveys or not hasattr(source, "make_ir"):
        return plain(source, *arguments, **options)
    run = partial(plain, source, *arguments, **options)
    source.make_ir = _stop
    try:
        return run()
    except _NotCached:
        identity = f"{source.hash()} {options}"
        _surveys[-1].compilations[identity] = Compilation(source.name, run)
        raise
    finally:
        del source.make_ir


def _stop(*_: object) -> NoReturn:
    raise _NotCached


@contextmanager
def surveying(found: Surveyed) -> Iterator[None]:
    """Skip the block's Triton launches, and note what they need in `found`."""
    runtime: Any = sys.modules["triton.runtime"]
    plain_run = runtime.JITFunction.run

    def look_up(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
        with suppress(_NotCached):
            return plain_run(kernel, *arguments, **{**keywords, "warmup": True})
        return None

    _surveys.append(found)
    with ExitStack() as stack:
        stack.callback(_surveys.pop)
        for kind, run in ((runtime.JITFunction, look_up), (runtime.Autotuner, _each_config)):
            stack.callback(setattr, kind, "run", kind.run)
            kind.run = run
        # What a skipped kernel would have written may serve as indices.
        stack.enter_context(allocating_with(_zeroed))
        yield


def _zeroed(like: Tensor, where: torch.device) -> torch.UntypedStorage:
    storage = new_storage(like.untyped_storage().nbytes(), where)
    bytes_of(storage).zero_()
    return storage


def _each_config(tuner: Any, *arguments: Any, **keywords: Any) -> None:
    _surveys[-1].tuners[tuner] = None
    tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
    configs = tuner.prune_configs(keywords) if len(tuner.configs) > 1 else tuner.configs
    for config in configs:
        if config.pre_hook:
            config.pre_hook({**tuner.nargs, **keywords, **config.all_kwargs()})
        tuner.fn.run(*arguments, **keywords, **config.all_kwargs())
    tuner.nargs = None
