"""A C++ launcher, built and loaded, that is called like a Python kernel."""

import ctypes
import re
from collections.abc import Iterator
from itertools import count, takewhile

import torch

from ktui.cuda.advice import with_advice
from ktui.cuda.library import build_library
from ktui.cuda.signature import CppParameter
from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Side
from ktui.model.job import Program
from ktui.worker import device
from ktui.worker.binding import ArgumentKind, Buffer, Mismatch, Number, Slot, bind
from ktui.worker.offer import Rehearsed
from ktui.worker.spec import Spec

_MESSAGE_BYTES = 1024


class _Value(ctypes.Union):
    _fields_ = (
        ("pointer", ctypes.c_void_p),
        ("integer", ctypes.c_int64),
        ("real", ctypes.c_double),
    )


class _Type(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("is_const", ctypes.c_int),
        ("size", ctypes.c_int),
        ("name", ctypes.c_char_p),
    )


class Launcher:
    """A side's C++ entry, which passes a case's tensors and numbers to its parameters."""

    def __init__(self, side: Side, program: Program) -> None:
        library = build_library(program, side, device.architecture())
        self.build = library.build
        self.path = library.path
        self.ptx = library.ptx
        self._declared = library.launcher
        self._library = loaded = ctypes.CDLL(str(library.path))
        loaded.ktui_parameters.restype = ctypes.POINTER(_Type)
        loaded.ktui_result.restype = ctypes.c_char_p
        loaded.ktui_call.restype = ctypes.c_int64
        self._asks_runtime = hasattr(loaded, "ktui_last_error") and device.on_gpu()
        self._slots = list(self._read_slots())
        self._values = (_Value * len(self._slots))()
        self._thrown = ctypes.create_string_buffer(_MESSAGE_BYTES)
        self._cases: dict[str, tuple[Rehearsed, list[Buffer | Number | None]]] = {}

    def _read_slots(self) -> Iterator[Slot]:
        listing = self._library.ktui_parameters()
        types = list(takewhile(lambda each: each.name, (listing[index] for index in count())))
        declared = self._declared.function.parameters
        if len(declared) != len(types):
            # A macro or an #if hides the names, so only the order is left to go by.
            declared = tuple(CppParameter(_type_name(each.name)) for each in types)
        for parameter, each in zip(declared, types, strict=True):
            yield Slot(
                parameter, ArgumentKind(each.kind), _type_name(each.name), each.is_const, each.size
            )

    def turn_to(self, spec: Spec, case: str) -> None:
        """Bind the parameters to this case, which the next calls are for."""
        if case not in self._cases:
            rehearsed = Rehearsed(spec, case)
            try:
                self._cases[case] = rehearsed, bind(self._slots, rehearsed.offer)
            except Mismatch as mismatch:
                lines = (mismatch, self._declared.function, rehearsed.offer)
                raise self._declared.problem(Fault.SETUP, "\n".join(map(str, lines))) from None
        if self.build.kernels and not device.on_gpu():
            message = tr("it compiles and fits the spec, but there is no GPU to launch it on.")
            raise self._declared.problem(Fault.SETUP, message)
        self._rehearsed, self._sources = self._cases[case]

    def __call__(self, *inputs: object) -> object:
        arguments = self._rehearsed.arguments(inputs)
        for value, slot, source in zip(self._values, self._slots, self._sources, strict=True):
            if source is None:
                value.pointer = torch.cuda.current_stream().cuda_stream if device.on_gpu() else 0
            elif isinstance(source, Buffer):
                value.pointer = arguments[source.index].data_ptr() if source.dtype else 0
            else:
                number = source.value if source.index is None else arguments[source.index]
                if slot.kind is ArgumentKind.INTEGER:
                    value.integer = int(number)
                else:
                    value.real = float(number)
        status = self._library.ktui_call(self._values, self._thrown, _MESSAGE_BYTES)
        error = self._library.ktui_last_error() if self._asks_runtime else 0
        if status or error:
            raise self._failure(status, error)
        return self._rehearsed.result(arguments)

    def _failure(self, status: int, error: int) -> Invalid:
        if self._thrown.value:
            message = tr("it threw: {text}", text=self._thrown.value.decode(errors="replace"))
        elif error or _type_name(self._library.ktui_result()) == "cudaError":
            message = self._cuda_error(error or status)
        else:
            message = tr("it returned {status}, where 0 means success.", status=status)
        return self._declared.problem(Fault.RAISED, with_advice(message))

    def _cuda_error(self, code: int) -> str:
        asked = self._library.ktui_error_name, self._library.ktui_error_text
        for function in asked:
            function.restype = ctypes.c_char_p
        return ": ".join(function(code).decode() for function in asked)


def _type_name(pretty: bytes) -> str:
    """`float`, from the compiler's `named() [with Arg = float]`."""
    return re.sub(r"^.*?Arg = |\]$", "", pretty.decode(errors="replace"))
