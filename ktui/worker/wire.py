"""Carrying the protocol's calls between processes, as one JSON line each way.

Values are rebuilt from the annotations in `ktui.worker.protocol`. The standard `json` does the
rest: the worker has no other, and only it carries infinities and text that is not UTF-8.
"""

import dataclasses
import json
import os
import signal
from collections.abc import Callable
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.model.job import CallFailure
from ktui.worker.protocol import WorkerCalls

T = TypeVar("T")
_Builder = Callable[[Any], Any]

# A run's records are strict JSON, so a NaN or an infinity in a reply becomes this.
_LARGEST_FLOAT = 1e308
_REPLIES = json.JSONDecoder(parse_constant=lambda _: _LARGEST_FLOAT)
_FAILURE_START = '{"failure": '


def encode(value: object) -> bytes:
    """Return a value of one of the protocol's types as a line."""
    return json.dumps(value, default=_plain).encode() + b"\n"


def decode(line: bytes, kind: type[T]) -> T:
    """Return the value of this type that `encode` wrote."""
    return cast(T, _builder(cast(Any, kind))(json.loads(line)))


def remote(
    round_trip: Callable[[bytes], bytes], report: Callable[[CallFailure], Invalid]
) -> WorkerCalls:
    """Return a worker whose calls are answered in another process.

    `round_trip` sends a line and returns the reply, which is empty if the worker has gone.
    `report` gives the error to raise for a call that failed.
    """
    return cast(WorkerCalls, _Remote(round_trip, report))


def answer(worker: WorkerCalls, line: bytes) -> bytes:
    """Make the call that `remote` sent, and return the line with its result."""
    request = json.loads(line)
    builders = _signature(request["call"]).arguments.values()
    arguments = [build(each) for build, each in zip(builders, request["arguments"], strict=True)]
    return encode({"result": getattr(worker, request["call"])(*arguments)})


def failed(failure: CallFailure) -> bytes:
    """Return the line that answers a call with a failure."""
    return encode({"failure": failure})


def ended(exit_code: int) -> bytes:
    """Return the line that answers for a worker that has ended. A signal's code is negative."""
    return encode({"exit": exit_code})


def failure_printed_in(output: str) -> CallFailure | None:
    """Return the failure whose line a process has printed among its other output, if any."""
    for line in output.splitlines():
        if line.startswith(_FAILURE_START):
            return _failure_in(_REPLIES.decode(line))
    return None


class _Remote:
    def __init__(
        self, round_trip: Callable[[bytes], bytes], report: Callable[[CallFailure], Invalid]
    ) -> None:
        self._round_trip = round_trip
        self._report = report

    def __getattr__(self, name: str) -> Callable[..., object]:
        signature = _signature(name)

        def call(*positional: object, **named: object) -> object:
            later_names = list(signature.arguments)[len(positional) :]
            arguments = [*positional, *(named[each] for each in later_names)]
            line = self._round_trip(encode({"call": name, "arguments": arguments}))
            reply = _REPLIES.decode(line.decode()) if line else {}
            if "failure" in reply:
                raise self._report(_failure_in(reply))
            if "result" not in reply:
                raise Invalid(Problem(Fault.CRASHED, _how_it_ended(reply.get("exit"))))
            return signature.result(reply["result"])

        return call


def _failure_in(reply: dict[str, Any]) -> CallFailure:
    return cast(CallFailure, _builder(CallFailure)(reply["failure"]))


def _how_it_ended(code: int | None) -> str:
    if code is None:
        return tr("the worker was ended from outside.")
    if code >= 0:
        return tr("the worker exited with status {code}.", code=code)
    name = next((each.name for each in signal.Signals if each == -code), -code)
    return tr("the worker died of {signal} ({cause}).", signal=name, cause=signal.strsignal(-code))


@dataclasses.dataclass(frozen=True)
class _Signature:
    arguments: dict[str, _Builder]
    result: _Builder


@cache
def _signature(call: str) -> _Signature:
    hints = get_type_hints(getattr(WorkerCalls, call))
    result = _builder(hints.pop("return"))
    return _Signature({name: _builder(hint) for name, hint in hints.items()}, result)


def _plain(value: Any) -> object:
    """What `json` writes in place of a path or a dataclass. Enums are strings already."""
    if isinstance(value, Path):
        return os.fspath(value)
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


@cache
def _builder(kind: Any) -> _Builder:
    """A function that makes a value of this type from what `json` has read."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (present,) = set(parts) - {NoneType}
        build = _builder(present)
        return lambda value: None if value is None else build(value)
    if origin is list or (origin is tuple and parts[-1] is ...):
        build = _builder(parts[0])
        return lambda items: origin(map(build, items))
    if origin is dict and parts[0] is str:
        build = _builder(parts[1])
        return lambda items: {key: build(value) for key, value in items.items()}
    if kind in (str, int, bool, NoneType, Any):
        return lambda value: value
    if kind in (float, Path) or (origin is None and issubclass(kind, Enum)):
        return cast(_Builder, kind)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = {name: _builder(hint) for name, hint in get_type_hints(kind).items()}
        return lambda items: kind(**{name: fields[name](value) for name, value in items.items()})
    raise TypeError(f"{kind} cannot be sent to or from a worker")
