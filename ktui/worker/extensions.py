"""torch's `load` and `load_inline`, made safe for two versions under one name.

torch builds each name in one folder, behind a lock file that outlives a killed build. Here each
version is built under a name and in a folder of its own, and found again by its content.
"""

import importlib.util
import inspect
import os
import re
import secrets
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any

import torch

from ktui.cuda import sides, toolkit
from ktui.cuda.build_cache import BuiltLibrary, cached
from ktui.cuda.diagnostics import Failure, failure_in, resources_in
from ktui.cuda.includes import decoded, include_folders, included_by, split_flags, without_comments
from ktui.language import tr
from ktui.model.build import SOURCE_SUFFIXES, Build
from ktui.model.gate import Fault, Invalid, Problem, Side
from ktui.storage.output import END_BYTES, Output
from ktui.worker import device, preloading
from ktui.worker.failures import describe
from ktui.worker.namespace import Namespace, entered

_BUILDER = "torch.utils.cpp_extension"
_INLINE = ("cpp_sources", "cuda_sources")
_FLAGS = ("extra_cflags", "extra_cuda_cflags")
_FOR_NVCC = ("-Xptxas=-v", "-lineinfo")
_NOT_OF_THE_RESULT = ("build_directory", "verbose", "keep_intermediates", "use_pch")
_READ_BY_TORCH = ("CXX", "CC", "CUDA_HOME", "TORCH_CUDA_ARCH_LIST", "NVCC_", "CPATH")
_OPERATOR_LIBRARY = re.compile(r"\bTORCH_LIBRARY(?:_FRAGMENT)?\s*\(\s*(\w+)")

_loaded: dict[Path, object] = {}
_operator_owners: dict[str, tuple[Namespace, str]] = {}
_products: defaultdict[Namespace, dict[str, BuiltLibrary]] = defaultdict(dict)
"""By recipe, as a kernel may ask for its extension at every call."""


@cache
def keep_extensions_apart() -> None:
    """Take over torch's builder, so that each version of an extension gets a build of its own.

    From now on, or from when a program imports torch's builder, which is slow to import.
    """
    preloading.after_each_import(_intercept_if_imported)
    _intercept_if_imported()


def _intercept_if_imported() -> None:
    if hasattr(sys.modules.get(_BUILDER), "load_inline"):
        _intercept()


def extension_builds(namespace: Namespace, side: Side) -> Iterator[Build]:
    """Yield what the compiler said of each extension that this program has loaded."""
    for product in _products[namespace].values():
        target = re.search(r"entry function '.*' for '(\w+)'", product.log)
        kernels, compiler = resources_in(product.log), _BUILDER
        yield Build(side, compiler, target[1] if target else None, (), product.seconds, kernels)


def extension_libraries(namespace: Namespace) -> list[Path]:
    """Return the file of each extension that this program has loaded."""
    return [product.path for product in _products[namespace].values()]


@cache
def _intercept() -> None:
    module = sys.modules[_BUILDER]
    for name in ("load", "load_inline"):
        setattr(module, name, _apart(getattr(module, name)))
    # pip puts ninja beside the worker's Python, whose environment need not be active.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])


def _apart(original: Callable[..., object]) -> Callable[..., object]:
    signature = inspect.signature(original)

    @wraps(original)
    def load(*positional: object, **keywords: object) -> object:
        options, namespace = signature.bind(*positional, **keywords).arguments, entered()
        is_own = namespace and namespace.relative(sys._getframe(1).f_code.co_filename)
        if not namespace or not is_own or options.get("is_standalone"):
            return original(*positional, **keywords)
        return _Extension(namespace, original, options).load()

    return load


def _listed(value: Any) -> list[str]:
    """A copy, as torch adds to the lists that it is given."""
    if isinstance(value, str | Path):
        return [os.fspath(value)]
    return [os.fspath(each) for each in value or ()]


class _Extension:
    def __init__(
        self, namespace: Namespace, original: Callable[..., object], options: dict[str, Any]
    ) -> None:
        self._namespace = namespace
        self._program = program = namespace.program
        self._root = namespace.root
        self._original = original
        self._options = {key: options[key] for key in options if key not in _NOT_OF_THE_RESULT}
        for key in ("sources", "extra_include_paths"):
            if key in options:
                paths = _listed(options[key])
                self._options[key] = [sides.own_path(program, path) for path in paths]
        for key in _FLAGS:
            flags = _listed(options.get(key))
            self._options[key] = [self._own_flag(flag) for flag in flags]
        self._inline = [text for key in _INLINE for text in _listed(options.get(key))]
        self._files = self._sources()
        self._code = without_comments("\n".join([*self._inline, *self._files.values()]))

    def _own_flag(self, flag: str) -> str:
        return sides.own_flag(self._program, flag) if flag.startswith("-I/") else flag

    def _sources(self) -> dict[str, str]:
        flags = split_flags(flag for key in _FLAGS for flag in self._options[key])
        folders = [*self._options.get("extra_include_paths", ()), *include_folders(flags)]
        inline = "\n".join(self._inline)
        included = included_by("", inline, folders, lambda path: (self._root / path).is_file())
        paths = [*self._options.get("sources", ()), *included]
        return sides.read_sources(self._program, paths, folders)

    def load(self) -> object:
        self._require_own_text()
        recipe = repr(
            (
                (torch.__version__, torch.__file__, sys.version, device.architecture()),
                sorted(each for each in os.environ.items() if each[0].startswith(_READ_BY_TORCH)),
                (_host_compiler(), sorted(self._options.items()), self._files),
            )
        )
        self._claim_operators(recipe)
        known = _products[self._namespace]
        if recipe not in known:
            product = cached(recipe, self._root, self._build)
            sides.require_own_inputs(self._program, product.inputs)
            known[recipe] = product
        path = known[recipe].path
        if path not in _loaded:
            _loaded[path] = self._import(path)
        return _loaded[path]

    def _require_own_text(self) -> None:
        """`open("kernel.cu")` reads the working tree's file, whichever side asks."""
        program, inline = self._program, "\n".join(self._inline)
        if program.root == program.origin:
            return
        for path, own in program.frozen.items():
            other = Path(program.origin, path)
            if path.endswith(SOURCE_SUFFIXES) and other.is_file():
                text = decoded(other.read_bytes())
                if text != own and text in inline and (own not in inline or own in text):
                    raise sides.from_working_tree(program, path)

    def _claim_operators(self, recipe: str) -> None:
        """torch ends the process when a second library defines the same operators."""
        for library in _OPERATOR_LIBRARY.findall(self._code):
            owner, theirs = _operator_owners.setdefault(library, (self._namespace, recipe))
            if owner is not self._namespace and theirs != recipe:
                message = tr(
                    "two builds register torch.ops.{library}, which a process can do only once.",
                    library=library,
                )
                raise Invalid(Problem(Fault.SETUP, message, file=self._program.file))

    def _import(self, path: Path) -> object:
        if not self._options.get("is_python_module", True):
            torch.ops.load_library(str(path))  # type: ignore[no-untyped-call]
            return str(path)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _build(self, folder: Path) -> BuiltLibrary:
        # pybind11 hands back the module that it already has under a name.
        name = f"{self._options['name']}_{secrets.token_hex(4)}"
        library, output = folder / f"{name}.so", folder / "output"
        try:
            with _output_to(output):
                _loaded[library] = self._original(**self._arguments(name, folder))
        except (RuntimeError, OSError, ImportError, subprocess.SubprocessError) as error:
            raise Invalid(self._failure(error, decoded(output.read_bytes()), folder)) from error
        listing = toolkit.said_by("ninja", "-C", str(folder), "-t", "deps")
        indented = re.findall(r"(?m)^    (.+)", listing)
        read = (Path(os.path.normpath(folder / path)) for path in indented)
        # torch's own thousands of headers are covered by its version.
        torch_folder = Path(torch.__file__).parent
        inputs = {path for path in read if not path.is_relative_to(torch_folder) and path.exists()}
        return BuiltLibrary(library, decoded(output.read_bytes()), tuple(sorted(inputs)))

    def _arguments(self, name: str, folder: Path) -> dict[str, Any]:
        options = dict(self._options)
        options.update(name=name, build_directory=str(folder), verbose=True)
        for key in options.keys() & {"sources", "extra_include_paths"}:
            options[key] = [str(self._root / path) for path in options[key]]
        for key in options.keys() & {*_INLINE, "extra_ldflags"}:
            options[key] = _listed(options[key])
        asked = self._options["name"]
        is_spelt_out = re.search(
            rf"(?:PYBIND11_MODULE\s*\(\s*|PyInit_){re.escape(asked)}\b", self._code
        )
        renaming = [f"-DPyInit_{asked}=PyInit_{name}"] if is_spelt_out else []
        # gcc has the loader share the statics of inline functions and templates between versions.
        private = [] if "clang" in _host_compiler() else ["-fno-gnu-unique"]
        added = {
            "extra_cflags": private,
            "extra_cuda_cflags": [*_FOR_NVCC, *(f"-Xcompiler={flag}" for flag in private)],
        }
        for key, flags in added.items():
            options[key] = [*map(self._anchored, options[key]), *flags, *renaming]
        return options

    def _anchored(self, flag: str) -> str:
        is_path = flag.startswith("-I") and len(flag) > 2
        return f"-I{self._root / flag[2:]}" if is_path else flag

    def _failure(self, error: Exception, log: str, folder: Path) -> Problem:
        failure = failure_in(log) if "FAILED" in log else Failure(describe(error))
        return failure.traced_back(folder, self._program.frozen).problem(
            self._root, self._program.file
        )


@cache
def _host_compiler() -> str:
    return toolkit.said_by(os.environ.get("CXX", "c++"), "--version")


@contextmanager
def _output_to(path: Path) -> Iterator[None]:
    """Catch the start and the end of what ninja prints, and pass that on afterwards."""
    sys.stdout.flush()
    usual = os.dup(1)
    # A process, as no thread could read while the library prints on being loaded. The end gets
    # one byte too many, by which `Output` knows that there is a cut to mark.
    command = f"head -c {END_BYTES}; tail -c {END_BYTES + 1}"
    with path.open("wb") as file:
        reader = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, stdout=file)
    assert reader.stdin
    os.dup2(reader.stdin.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(usual, 1)
        os.close(usual)
        reader.communicate()
        path.write_bytes(bytes(Output(path.read_bytes())))
        print(decoded(path.read_bytes()), end="")
