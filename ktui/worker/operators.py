"""Keeping each program's torch operators its own. torch registers them for the whole process.

The first program to define operators in a library keeps its name. Later ones define theirs under
an alias, and find them under the usual name while they run. A kernel that a program registers for
someone else's operator, such as `aten::sin`, is registered only while that program runs.
"""

import contextlib
import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

import torch
from torch.library import Library

from ktui.worker.namespace import Namespace, entered
from ktui.worker.process_state import ABSENT, Attribute, GlobalSlot

_ALIAS_MARK = "_ktui_"
_FUNCTIONS = (
    *("custom_op", "triton_op", "define", "impl", "impl_abstract", "register_fake"),
    *("register_kernel", "register_autograd", "register_autocast", "register_vmap"),
    "register_torch_dispatch",
)
# The modules between a program's call and the method of `Library` that it leads to.
_GO_BETWEENS = ("torch.library", "torch._library", "torch._custom_op", "functools", "contextlib")

_plain_init, _plain_define, _plain_impl = Library.__init__, Library.define, Library.impl
_defined: defaultdict[str, dict[Namespace, set[str]]] = defaultdict(dict)
"""For each library, the programs that define operators in it, in order, with those operators."""


def keep_operators_apart(namespace: Namespace) -> None:
    """Hide the operators of earlier programs from this one, and give its own an alias.

    Call before a program is loaded, with its namespace entered.
    """
    _intercept_methods()
    for library in _defined:
        _intercept_functions()
        view = _View(library, namespace, getattr(torch.ops, library))
        namespace.patches.watch(("torch.ops", library), Attribute(torch.ops, library))
        setattr(torch.ops, library, view)


class _View(ModuleType):
    """`torch.ops.<library>` as one program sees it: with its own operators, and no other's."""

    def __init__(self, library: str, namespace: Namespace, shared: Any) -> None:
        super().__init__(f"torch.ops.{library}")
        self.__library = library
        self.__namespace = namespace
        self.__shared = shared

    def __iter__(self) -> Iterator[str]:
        own = _defined[self.__library].get(self.__namespace, ())
        return (name for name in dict.fromkeys([*own, *self.__shared]) if hasattr(self, name))

    def __getattr__(self, operator: str) -> Any:
        programs = _defined[self.__library]
        if operator in programs.get(self.__namespace, ()):
            aliased = getattr(torch.ops, _alias(self.__library, self.__namespace))
            found = getattr(aliased, operator)
            # So that a later call costs what it does on the other side.
            setattr(self, operator, found)
            return found
        if any(operator in operators for operators in programs.values()):
            raise AttributeError(f"torch.ops.{self.__library} has no operator {operator!r}")
        return getattr(self.__shared, operator)


class _Override(GlobalSlot):
    """A kernel for an operator that the program has not defined."""

    def __init__(self, library: str, operator: str) -> None:
        self._library = library
        self._operator = operator
        self._registered: Any = None
        self._arguments: Any = ABSENT

    def read(self) -> object:
        return self._arguments

    def write(self, value: Any) -> None:
        if self._registered:
            self._registered._destroy()
        self._registered, self._arguments = None, value
        if value is not ABSENT:
            function, key, options = value
            self._registered = Library(self._library, "IMPL")  # type: ignore[no-untyped-call]
            _plain_impl(self._registered, self._operator, function, key, **options)  # type: ignore[no-untyped-call]


class _Registration:
    """What a `Library` destroys as it goes, so that its override goes too."""

    def __init__(self, namespace: Namespace, override: _Override) -> None:
        self._namespace = namespace
        self._override = override

    def destroy(self) -> None:
        self._override.write(ABSENT)
        self._namespace.patches.forget(self._override)


def _registering(frame: FrameType | None) -> Namespace | None:
    """The program whose private code has made this call, directly or through `torch.library`."""
    while frame and frame.f_globals.get("__name__", "").startswith((*_GO_BETWEENS, __name__)):
        frame = frame.f_back
    namespace = entered()
    if frame is None or namespace is None:
        return None
    is_own = namespace.relative(frame.f_code.co_filename)
    return namespace if is_own and namespace.is_private() else None


def _alias(library: str, namespace: Namespace) -> str:
    """The name that the library has for this program."""
    programs = _defined.get(library)
    if not programs or next(iter(programs)) is namespace:
        return library
    programs.setdefault(namespace, set())
    return f"{library}{_ALIAS_MARK}{list(programs).index(namespace)}"


def _usual_name(library: str) -> str:
    return library.partition(_ALIAS_MARK)[0]


def _bare(operator: str) -> str:
    """`sine`, from `shop::sine.out(Tensor x) -> Tensor`."""
    return operator.partition("(")[0].rpartition("::")[2].partition(".")[0].strip()


def _is_shared(library: str, operator: str) -> bool:
    """Whether the operator exists, and is not a program's own."""
    if any(operator in each for each in _defined.get(library, {}).values()):
        return False
    return bool(torch._C._jit_get_schemas_for_operator(f"{library}::{operator}"))


@functools.cache
def _intercept_methods() -> None:
    for name, method in {"__init__": _init, "define": _define, "impl": _impl}.items():
        setattr(Library, name, method)


def _init(self: Library, ns: str, kind: str, dispatch_key: str = "") -> None:
    caller = sys._getframe(1)
    namespace = _registering(caller)
    # Where torch makes the library on a program's behalf, it has been given the right name.
    if namespace and namespace.relative(caller.f_code.co_filename):
        ns = _alias(ns, namespace)
    if namespace and kind == "DEF":
        _defined[_usual_name(ns)].setdefault(namespace, set())
    _plain_init(self, ns, kind, dispatch_key)  # type: ignore[no-untyped-call]


def _define(self: Library, schema: str, *arguments: Any, **options: Any) -> Any:
    library = _usual_name(self.ns)
    if library != self.ns:
        schema = schema.removeprefix(f"{library}::")
    result = _plain_define(self, schema, *arguments, **options)  # type: ignore[no-untyped-call]
    if namespace := _registering(sys._getframe(1)):
        _defined[library].setdefault(namespace, set()).add(_bare(schema))
    return result


def _impl(self: Library, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> None:
    library, key = _usual_name(self.ns), dispatch_key or self.dispatch_key
    name = op_name if isinstance(op_name, str) else op_name.name()
    namespace = _registering(sys._getframe(1))
    if namespace and key != "Meta" and _is_shared(library, _bare(name)):
        override = _Override(library, name)
        namespace.patches.watch(override, override)
        override.write((fn, key, options))
        self._registration_handles.append(_Registration(namespace, override))  # type: ignore[arg-type]
        return
    if library != self.ns:
        op_name = name.removeprefix(f"{library}::")
    _plain_impl(self, op_name, fn, dispatch_key, **options)  # type: ignore[no-untyped-call]


@functools.cache
def _intercept_functions() -> None:
    for name in _FUNCTIONS:
        with contextlib.suppress(AttributeError):
            setattr(torch.library, name, _aliasing(getattr(torch.library, name)))


def _aliasing(register: Callable[..., Any]) -> Callable[..., Any]:
    """The same function of `torch.library`, for which `shop::sine` is the caller's own."""

    @functools.wraps(register)
    def register_own(*arguments: Any, **options: Any) -> Any:
        if namespace := _registering(sys._getframe(1)):
            arguments = tuple(_aliased(each, namespace) for each in arguments)
            options = {key: _aliased(each, namespace) for key, each in options.items()}
        return register(*arguments, **options)

    return register_own


def _aliased(argument: object, namespace: Namespace) -> object:
    if not isinstance(argument, str):
        return argument
    library, separator, operator = argument.partition("::")
    if not separator or library not in _defined or _is_shared(library, _bare(operator)):
        return argument
    return f"{_alias(library, namespace)}::{operator}"
