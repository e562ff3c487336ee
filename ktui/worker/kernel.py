"""One side's kernel, loaded and ready to call."""

import gc
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from torch import Tensor

from ktui.cuda.cubins import instruction_hashes
from ktui.language import tr
from ktui.model.build import Build, is_native
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.model.imports import content_hash
from ktui.model.job import Program
from ktui.worker import device
from ktui.worker.blame import blame
from ktui.worker.entries import find_entry
from ktui.worker.extensions import extension_builds, extension_libraries
from ktui.worker.failures import is_timer_bug
from ktui.worker.gate.bands import Bands
from ktui.worker.gate.switches import switches_kept
from ktui.worker.launcher import Launcher
from ktui.worker.launches import TritonLaunch, triton_launches
from ktui.worker.namespace import Namespace
from ktui.worker.native import own_libraries
from ktui.worker.operators import keep_operators_apart
from ktui.worker.process_state import recording
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs
from ktui.worker.tuning.others import OtherTuners
from ktui.worker.tuning.steering import Tuners

T = TypeVar("T")

INTERPRETER_FILE = "triton/runtime/interpreter.py"

_LARGEST_HASHED_BYTES = 64 << 20
_IMITATED_FORMAT = re.compile(r"bf16|fp8")

ExecutedLines = set[tuple[str, int, int]]
"""Bytecode instructions that ran, each as its file, line and offset."""


class LoadedKernel:
    """One side, imported or built. Call its `function` only while it is `running`."""

    def __init__(self, side: Side, program: Program, spec: Spec, with_bands: bool = True) -> None:
        """Without `with_bands`, what the side allocates gets no guard bands."""
        self.side = side
        self._spec = spec
        self.namespace = Namespace(program)
        self.bands = Bands(self.namespace, around_allocations=with_bands)
        self.interpreted = False
        self.interpreted_formats: set[str] = set()
        """The formats that NumPy lacks, and that Triton's interpreter has been seen to imitate."""
        self.tuners = Tuners()
        self.other_tuners = OtherTuners(self.namespace)
        self.gated_launches: dict[str, dict[str, TritonLaunch]] = {}
        """For each case, a launch of every binary that Triton has launched in the gate."""
        self._weights: Mapping[str, Tensor] = {}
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
            entry = spec.ready(side, find_entry(module, program))
        self.function, self._weights = entry.function, entry.weights

    @contextmanager
    def _importing(self) -> Iterator[None]:
        with (
            self.bands.watching({}, poisons=False),
            self.running(),
            switches_kept(self.side, importing=True),
            self.other_tuners.watching(),
        ):
            yield

    def turn_to(self, spec: Spec, case: str) -> None:
        """Say which case the next calls are for. A launcher takes its keywords."""
        self.tuners.case = self.bands.case = case
        if isinstance(self.function, Launcher):
            self.function.turn_to(spec, case)

    def trained(self, inputs: Inputs) -> dict[str, Tensor]:
        """Return the inputs and parameters whose gradients are compared, by the gradient's name."""
        return self._spec.trained(inputs, self._weights)

    def builds(self) -> list[Build]:
        """Return what has been compiled for this side so far."""
        if isinstance(self.function, Launcher):
            return [self.function.build]
        return list(extension_builds(self.namespace, self.side))

    @cached_property
    def libraries(self) -> list[Path]:
        """The side's own compiled libraries, once it has been called."""
        paths = [self.namespace.root / each for each in own_libraries(self.namespace)]
        paths += extension_libraries(self.namespace)
        if isinstance(self.function, Launcher):
            paths.append(self.function.path)
        return list(filter(_can_be_hashed, paths))

    @cached_property
    def native_code(self) -> dict[str, str]:
        """A hash of the instructions of each kernel in those libraries, by its symbol."""
        hashes: dict[str, str] = {}
        for path in self.libraries:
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
        return self.perform(partial(self.function, *inputs))

    def perform(self, work: Callable[[], T]) -> T:
        """Run a call of this side or its backward pass, and wait for it."""
        with switches_kept(self.side), self.running():
            returned = work()
            device.synchronise()
        return returned

    def perform_first(self, work: Callable[[], T]) -> T:
        """The same for the first time in a case, when tuners choose. Nothing may be tracing."""
        with (
            self.running(),
            switches_kept(self.side),
            recording(self.namespace.patches),
            self.tuners.first_call(),
            self.other_tuners.watching(),
        ):
            returned = work()
            device.synchronise()
        if self.builds():
            self.other_tuners.note_native_source()
        return returned

    @contextmanager
    def noting_launches(self) -> Iterator[None]:
        """Add what Triton launches meanwhile to `gated_launches`."""
        with triton_launches() as launched:
            yield
        noted = self.gated_launches.setdefault(self.tuners.case or "", {})
        noted |= {each.kernel.hash: each for each in launched}

    def lines_run(self, work: Callable[[], object]) -> set[tuple[str, int]]:
        """The side's own lines that a call runs."""
        with self.tracing() as steps:
            self.perform(work)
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

    def require_apart_from(self, other: "LoadedKernel", work: Callable[[], object]) -> None:
        """Refuse this side if a call of it runs the other side's code.

        Two sides that meet in a registry would be one kernel timed against itself.
        """
        with self.tracing():
            self.perform(work)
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
            if path.endswith(INTERPRETER_FILE):
                self._note_interpreter(frame)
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

    def _note_interpreter(self, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_name == "__call__":
            self.interpreted = True
        elif code.co_name == "_get_np_dtype":
            dtype = frame.f_locals[code.co_varnames[0]]
            self.interpreted_formats.update(_IMITATED_FORMAT.findall(str(dtype)))


def _can_be_hashed(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _LARGEST_HASHED_BYTES
