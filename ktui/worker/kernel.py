"""One side's kernel, loaded and ready to call."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import FrameType
from typing import Any

from ktui.language import tr
from ktui.model.build import Build, is_native
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.model.imports import content_hash
from ktui.model.job import Program
from ktui.worker import device
from ktui.worker.blame import blame
from ktui.worker.cubins import instruction_hashes
from ktui.worker.extensions import extension_builds, extension_libraries
from ktui.worker.failures import is_timer_bug
from ktui.worker.gate.switches import switches_kept
from ktui.worker.launcher import Launcher
from ktui.worker.namespace import Namespace
from ktui.worker.native import own_libraries
from ktui.worker.operators import keep_operators_apart
from ktui.worker.process_state import recording
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs
from ktui.worker.tuning.others import OtherTuners
from ktui.worker.tuning.steering import Tuners

_LARGEST_HASHED_BYTES = 64 << 20

ExecutedLines = set[tuple[str, int, int]]
"""Bytecode instructions that ran, each as its file, line and offset."""


class LoadedKernel:
    """One side, imported or built. Call its `function` only while it is `running`."""

    def __init__(self, side: Side, program: Program, spec: Spec) -> None:
        self.side = side
        self._spec = spec
        self.namespace = Namespace(program)
        self.interpreted = False
        self.tuners = Tuners()
        self.other_tuners = OtherTuners(self.namespace)
        self._files_run: set[str] = set()
        if is_native(program.file):
            with self.running():
                self.function: Callable[..., object] = Launcher(side, program)
            return
        with self._importing():
            keep_operators_apart(self.namespace)
            # An import makes little garbage, and collecting would take a good part of a large one.
            gc.disable()
            module = self.namespace.load(spec.globals)
            gc.enable()
        function = getattr(module, program.function, None)
        if not callable(function):
            defined = [
                name
                for name, value in vars(module).items()
                if callable(value) and getattr(value, "__module__", None) == module.__name__
            ]
            message = tr(
                "it defines no function {name}. It has: {known}.",
                name=program.function,
                known=", ".join(defined) or tr("none"),
            )
            raise Invalid(Problem(Fault.SETUP, message, side, file=program.file))
        with self._importing():
            self.function = spec.ready(side, function)

    @contextmanager
    def _importing(self) -> Iterator[None]:
        with self.running(), switches_kept(self.side, importing=True), self.other_tuners.watching():
            yield

    def turn_to(self, spec: Spec, case: str) -> None:
        """Say which case the next calls are for. A launcher takes its keywords."""
        self.tuners.case = case
        if isinstance(self.function, Launcher):
            self.function.turn_to(spec, case)

    def builds(self) -> list[Build]:
        """Return what has been compiled for this side so far."""
        if isinstance(self.function, Launcher):
            return [self.function.build]
        return list(extension_builds(self.namespace, self.side))

    @cached_property
    def native_code(self) -> dict[str, str]:
        """A hash of the instructions of each kernel in the side's own libraries, by its symbol."""
        paths = [self.namespace.root / each for each in own_libraries(self.namespace)]
        paths += extension_libraries(self.namespace)
        if isinstance(self.function, Launcher):
            paths.append(self.function.path)
        hashes: dict[str, str] = {}
        for path in filter(_can_be_hashed, paths):
            hashes |= instruction_hashes(path.read_bytes())
        return hashes

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run this side's code, and blame it for what is raised."""
        with self.namespace, self.tuners:
            try:
                yield
            except (Exception, SystemExit) as error:
                if is_timer_bug(error):
                    raise
                raise Invalid(blame(error, self.namespace, Fault.RAISED, self.side)) from error

    def call(self, inputs: Inputs) -> object:
        """One untimed call, waited for."""
        with switches_kept(self.side), self.running():
            returned = self.function(*inputs)
            device.synchronise()
        return returned

    def first_call(self, inputs: Inputs) -> object:
        """A case's first call, in which tuners choose. Nothing may be tracing or poisoning."""
        with (
            self.running(),
            switches_kept(self.side),
            recording(self.namespace.patches),
            self.tuners.first_call(),
            self.other_tuners.watching(),
        ):
            returned = self.function(*inputs)
            device.synchronise()
        if self.builds():
            self.other_tuners.note_native_source()
        return returned

    def lines_run(self, inputs: Inputs) -> set[tuple[str, int]]:
        """The side's own lines that a call runs."""
        with self.tracing() as steps:
            self.call(inputs)
        return {(self.namespace.relative(path) or path, line) for path, line, _ in steps}

    def files_used(self) -> dict[str, str]:
        """The hash of each of the side's own files that it has imported, read or loaded."""
        libraries = {name: self.namespace.root / name for name in own_libraries(self.namespace)}
        hashes = {
            name: content_hash(path.read_bytes())
            for name, path in libraries.items()
            if _can_be_hashed(path)
        }
        return hashes | self.namespace.files_used()

    def files_called(self) -> list[str]:
        """The side's own files whose functions ran in the calls that were traced."""
        root = self.namespace.root
        return sorted(file for file in self.namespace.loaded if f"{root}/{file}" in self._files_run)

    def read_on_import(self) -> dict[str, list[str]]:
        """The data that only imports have read, each with the modules that did."""
        readers = self.namespace.readers.items()
        data = ((path, modules) for path, modules in readers if path not in self.namespace.loaded)
        return {path: sorted(modules) for path, modules in data if "" not in modules}

    @property
    def _own_files(self) -> set[str]:
        return {f"{self.namespace.root}/{file}" for file in self.namespace.loaded}

    def require_apart_from(self, other: "LoadedKernel", inputs: Inputs) -> None:
        """Refuse this side if a call of it runs the other side's code.

        Two sides that meet in a registry would be one kernel timed against itself.
        """
        with self.tracing():
            self.call(inputs)
        if self._files_run & (other._own_files - self._own_files - self._spec.files):
            message = tr("one side runs the other side's code, through a name that both register.")
            raise Invalid(
                Problem(Fault.SETUP, message, self.side, file=self.namespace.program.file)
            )

    @contextmanager
    def tracing(self) -> Iterator[ExecutedLines]:
        """Collect the steps in this side's own files that run, and note every file that does."""
        steps: ExecutedLines = set()
        own = self._own_files

        def on_step(frame: FrameType, event: str, _: object) -> Any:
            if event in ("line", "opcode"):
                steps.add((frame.f_code.co_filename, frame.f_lineno or 0, frame.f_lasti))
            return on_step

        def on_call(frame: FrameType, event: str, _: object) -> Any:
            path = frame.f_code.co_filename
            self._files_run.add(path)
            if (
                path.endswith("triton/runtime/interpreter.py")
                and frame.f_code.co_name == "__call__"
            ):
                self.interpreted = True
            if path not in own:
                return None
            frame.f_trace = on_step
            frame.f_trace_opcodes = True
            return on_step

        outer = sys.gettrace()
        # Python 3.12 reports instructions only if some frame asked for them before tracing began.
        sys._getframe().f_trace_opcodes = True
        sys.settrace(on_call)
        try:
            yield steps
        finally:
            sys.settrace(outer)


def _can_be_hashed(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _LARGEST_HASHED_BYTES
