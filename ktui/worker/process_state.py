"""What a program changes in the process that it shares. It is in force only while the program runs.

That is the libraries' attributes and the environment variables that it sets on import or in a first
call, and the context variables that it sets at any time, such as Triton's allocator.
"""

import builtins
import contextvars
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

import torch

# Built-ins through which programs set attributes. `ktui.worker.bytecode` adds the calls.
ASSIGNMENT_HOOK = "__ktui_assigning__"
ITEM_HOOK = "__ktui_storing__"
SETATTR_HOOK = "__ktui_setattr__"

ABSENT: Any = object()
# The modules behind `os.environ`.
_ENVIRON_MODULES = ("os", "collections.abc", "_collections_abc")


class GlobalSlot(ABC):
    """Something process-wide that can hold a value, or be ABSENT."""

    @abstractmethod
    def read(self) -> object:
        """Return the value, or ABSENT."""

    @abstractmethod
    def write(self, value: Any) -> None:
        """Set the value, or remove it for ABSENT."""


class Attribute(GlobalSlot):
    """An attribute of a module, a class or an object."""

    def __init__(self, holder: object, name: str) -> None:
        self._holder = holder
        self._name = name

    def read(self) -> object:
        if isinstance(self._holder, type):
            # As it is stored, so that a static method stays one and an inherited one is not copied.
            return vars(self._holder).get(self._name, ABSENT)
        return getattr(self._holder, self._name, ABSENT)

    def write(self, value: object) -> None:
        if value is ABSENT:
            delattr(self._holder, self._name)
        else:
            setattr(self._holder, self._name, value)


class _Item(GlobalSlot):
    def __init__(self, holder: dict[object, object], key: object) -> None:
        self._holder = holder
        self._key = key

    def read(self) -> object:
        return self._holder.get(self._key, ABSENT)

    def write(self, value: object) -> None:
        if value is ABSENT:
            del self._holder[self._key]
        else:
            self._holder[self._key] = value


class _Variable(GlobalSlot):
    def __init__(self, name: str) -> None:
        self._name = name

    def read(self) -> object:
        return sys.intern(os.environ[self._name]) if self._name in os.environ else ABSENT

    def write(self, value: Any) -> None:
        if value is ABSENT:
            del os.environ[self._name]
        else:
            os.environ[self._name] = value


class _Patch:
    """A slot, and the value that it holds when it does not hold the present one."""

    def __init__(self, slot: GlobalSlot, other: object) -> None:
        self.slot = slot
        self.other = other

    def swap(self) -> None:
        present = self.slot.read()
        if present is not self.other:
            self.slot.write(self.other)
            self.other = present


class Patches:
    """One program's changes. `is_own` tells its modules from libraries, by name."""

    def __init__(self, is_own: Callable[[str], bool], is_private: Callable[[], bool]) -> None:
        """`is_private` says whether what the program does now is to be hidden from the others."""
        self._is_own = is_own
        self._is_private = is_private
        self._patches: dict[Hashable, _Patch] = {}
        self.sets_variables = False

    def watch(self, key: Hashable, slot: GlobalSlot) -> None:
        """Keep what `slot` holds for the others.

        Call this before the running program changes it.
        """
        if key not in self._patches:
            self._patches[key] = _Patch(slot, slot.read())

    def forget(self, key: Hashable) -> None:
        """Stop swapping a slot that no longer exists."""
        self._patches.pop(key, None)

    def apply(self) -> None:
        """Put the program's changes in force."""
        for patch in self._patches.values():
            patch.swap()

    def undo(self) -> None:
        """Put back what the program has changed, and keep its values for the next `apply`."""
        for patch in reversed(list(self._patches.values())):
            patch.swap()

    def note_assignment(self, root: object, holder: object, name: str) -> None:
        """Watch an attribute that is about to be set, if it is a library's.

        `root` is what the first name of the assignment's target stands for.
        """
        if self._is_private() and (self._is_of_a_library(root) or self._is_setting(holder, name)):
            self.watch((id(holder), name), Attribute(holder, name))

    def note_item(self, root: object, holder: object, key: object) -> None:
        """Watch an item that is about to be set, if its dict is a library's."""
        if self._is_private() and isinstance(holder, dict) and self._is_of_a_library(root):
            self.watch((id(holder), key), _Item(holder, key))

    def note_variable(self, name: str, frame: FrameType | None) -> None:
        """Watch an environment variable that `frame` is about to set, if it is the program's."""
        while frame and frame.f_globals.get("__name__") in _ENVIRON_MODULES:
            frame = frame.f_back
        if frame and self._is_own(frame.f_globals.get("__name__", "")):
            self.sets_variables = True
            if self._is_private():
                self.watch(name, _Variable(name))

    def _is_setting(self, holder: object, name: str) -> bool:
        """Whether this changes an object of a library's class, as `config().fast = True` does."""
        if isinstance(holder, (type, ModuleType, torch.Tensor, torch.nn.Module)):
            return False
        return name in getattr(holder, "__dict__", ()) and not self._is_own(type(holder).__module__)

    def _is_of_a_library(self, value: object) -> bool:
        if isinstance(value, ModuleType):
            return not self._is_own(value.__name__)
        if isinstance(value, type):
            return not self._is_own(value.__module__)
        # An object of settings, such as `triton.knobs.runtime`, is a global beside its class.
        home = sys.modules.get(type(value).__module__)
        if home is None or self._is_own(home.__name__):
            return False
        return any(each is value for each in list(vars(home).values()))


class ContextVariables:
    """The context variables that a program has set."""

    def __init__(self) -> None:
        self._values: dict[contextvars.ContextVar[Any], object] = {}

    def apply(self) -> None:
        """Put the program's values in force."""
        self._outside = contextvars.copy_context()
        self._tokens = {variable: variable.set(value) for variable, value in self._values.items()}

    def undo(self) -> None:
        """Put the outer values back, and keep the program's for the next `apply`."""
        for variable, value in contextvars.copy_context().items():
            if variable in self._tokens:
                self._values[variable] = value
                variable.reset(self._tokens[variable])
                continue
            before = self._value_outside(variable)
            # A variable without a default cannot be unset, and stays as it is.
            if before is not ABSENT and before is not value:
                self._values[variable] = value
                variable.set(before)

    def _value_outside(self, variable: contextvars.ContextVar[Any]) -> object:
        try:
            return self._outside.run(variable.get)
        except LookupError:
            return ABSENT


_recording: list[Patches] = []


@contextmanager
def recording(patches: Patches) -> Iterator[None]:
    """Note what the program changes meanwhile."""
    _recording.append(patches)
    try:
        yield
    finally:
        _recording.pop()


def _is_recording() -> bool:
    # torch.compile traces the hooks as part of the program, and must find nothing in them.
    return not torch.compiler.is_dynamo_compiling() and bool(_recording)


def _assigning(root: object, holder: object, name: str) -> object:
    if _is_recording():
        _recording[-1].note_assignment(root, holder, name)
    return holder


def _storing(root: object, holder: object, key: object) -> object:
    if _is_recording():
        _recording[-1].note_item(root, holder, key)
    return holder


def _noting(function: object) -> object:
    """What to call in place of a function that is named `setattr`."""
    return _noting_setattr if _is_recording() and function is setattr else function


def _noting_setattr(holder: object, name: str, value: object) -> None:
    setattr(_assigning(holder, holder, name), name, value)


def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    """An audit hook. `os.environ` raises these events before it takes the new value."""
    if _recording and event in ("os.putenv", "os.unsetenv"):
        _recording[-1].note_variable(os.fsdecode(arguments[0]), sys._getframe(1))


setattr(builtins, ASSIGNMENT_HOOK, _assigning)
setattr(builtins, ITEM_HOOK, _storing)
setattr(builtins, SETATTR_HOOK, _noting)
