"""What an entry may name: a function, an autograd Function, a method, a module or an operator."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.model.job import Program


@dataclass(frozen=True)
class Callee:
    """What is called with the inputs, and the module that it is or belongs to."""

    function: Callable[..., object]
    module: nn.Module | None = None

    @property
    def weights(self) -> Mapping[str, Tensor]:
        """The module's parameters, by name."""
        return {} if self.module is None else dict(self.module.named_parameters())

    @property
    def buffers(self) -> Mapping[str, Tensor]:
        """The module's buffers, by name."""
        return {} if self.module is None else dict(self.module.named_buffers())

    def on(self, module: nn.Module) -> "Callee":
        """Return the same entry of a copy of its module."""
        if isinstance(self.function, MethodType):
            return Callee(MethodType(self.function.__func__, module), module)
        return Callee(module, module)


@dataclass(frozen=True)
class _Unbound:
    """A method that was named through its class."""

    kind: type
    name: str


def find_entry(module: ModuleType, program: Program) -> object:
    """Return what a program's dotted name stands for. Call this while its side is running."""
    first, *attributes = program.function.split(".")
    # The file may register its operators without naming torch.
    found = getattr(module, first, torch if first == "torch" else None)
    for name in attributes:
        if (
            isinstance(found, type)
            and type(inspect.getattr_static(found, name, None)) is FunctionType
        ):
            return _Unbound(found, name)
        found = getattr(found, name, None)
    if callable(found):
        return found
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value) and _module_of(value) == module.__name__
    ]
    message = tr(
        "it defines no function {name}. It has: {known}.",
        name=program.function,
        known=", ".join(defined) or tr("none"),
    )
    raise Invalid(Problem(Fault.SETUP, message, file=program.file))


def _module_of(function: object) -> str | None:
    """`torch.library.custom_op` leaves an object of torch's in its function's place."""
    return getattr(getattr(function, "_init_fn", function), "__module__", None)


def entry_of(named: Any, construct: Callable[[Any], object]) -> Callee:
    """Return how to call what has been named. `construct` makes an instance of a class."""
    if isinstance(named, _Unbound):
        named = getattr(construct(named.kind), named.name)
    elif isinstance(named, type) and issubclass(named, torch.autograd.Function):
        named = named.apply
    elif isinstance(named, type) and issubclass(named, nn.Module):
        named = construct(named)
    owner = named.__self__ if isinstance(named, MethodType) else named
    return Callee(named, owner if isinstance(owner, nn.Module) else None)


def adopt_weights(module: nn.Module, reference: nn.Module) -> None:
    """Give a module the reference's parameters, if both have the same by name, shape and dtype."""
    own, right = dict(module.named_parameters()), dict(reference.named_parameters())
    forms = [{name: (each.shape, each.dtype) for name, each in one.items()} for one in (own, right)]
    if forms[0] == forms[1]:
        for name, parameter in own.items():
            parameter.detach().copy_(right[name].detach())
