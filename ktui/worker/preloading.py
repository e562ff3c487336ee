"""Libraries that a spare imports ahead of a run: finding out which, and importing them safely."""

import ctypes
import importlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ktui.model.job import Imports

_CUDA_ERROR_NOT_INITIALIZED = 3
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_ASK_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"

preloaded_variables: dict[str, str] = {}
"""What the preloaded libraries put in the environment."""
_preloaded_packages: set[str] = set()
_after_import: list[Callable[[], None]] = []


@dataclass
class _Seen:
    """The libraries that this worker's programs have imported."""

    files: dict[str, str] = field(default_factory=dict)
    seconds: float = 0
    own_imports: int = 0


_seen = _Seen()


def imports() -> Imports:
    """Return the libraries that this worker's programs have had to import."""
    return Imports(_seen.files, _seen.seconds)


def note_own_import() -> None:
    """Note that one of a program's own files is being imported.

    A library whose import runs a program's file can never be imported ahead.
    """
    _seen.own_imports += 1


def after_each_import(callback: Callable[[], None]) -> None:
    """Have `callback` called whenever a module has been imported."""
    _after_import.append(callback)


def watch_imports(is_library: Callable[[str], bool]) -> None:
    """Note each import of a file that `is_library` accepts, in place of those that it led to."""
    # Every way of importing a module that is not yet loaded passes through here.
    bootstrap: Any = sys.modules["_frozen_importlib"]
    find_and_load = bootstrap._find_and_load

    def watched(name: str, *arguments: Any) -> Any:
        if name in sys.modules:
            return find_and_load(name, *arguments)
        earlier, seconds, own_imports = len(_seen.files), _seen.seconds, _seen.own_imports
        start = time.monotonic()
        module = find_and_load(name, *arguments)
        path = getattr(getattr(module, "__spec__", None), "origin", None)
        if own_imports == _seen.own_imports and isinstance(path, str) and is_library(path):
            while len(_seen.files) > earlier:
                _seen.files.popitem()
            _seen.files[name] = path
            _seen.seconds = seconds + time.monotonic() - start
        for callback in _after_import:
            callback()
        return module

    bootstrap._find_and_load = watched


def preload(files: dict[str, str], origin: Path) -> str | None:
    """Import these modules. Returns the first that leaves this process unfit to fork workers."""
    variables, before = dict(os.environ), set(sys.modules)
    # Many libraries ask whether there is a GPU. Asked this way, torch does not start CUDA.
    os.environ[_ASK_NVML] = "1"
    for name, path in files.items():
        try:
            found = getattr(importlib.import_module(name).__spec__, "origin", None)
        except BaseException:
            return name
        if found != path or threading.active_count() > 1 or _cuda_has_started():
            return name
        if _any_is_source_in(origin, files_of(sys.modules.keys() - before)):
            return name
    del os.environ[_ASK_NVML]
    preloaded_variables.update(os.environ.items() - variables.items())
    _preloaded_packages.update(name for name in sys.modules.keys() - before if "." not in name)
    return None


@dataclass
class Opened:
    """The paths of the files that were opened, by what for."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)


@contextmanager
def files_opened() -> Iterator[Opened]:
    """Collect the files that are opened meanwhile, other than bytecode."""
    opened, is_collecting = Opened(), True

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if is_collecting and event == "open" and isinstance(arguments[0], (str, Path)):
            path, flags = os.fspath(arguments[0]), arguments[2]
            if flags & os.O_ACCMODE != os.O_RDONLY:
                opened.written.add(path)
            elif not path.startswith(_NOT_FILES) and not path.endswith(".pyc"):
                opened.read.add(path)

    sys.addaudithook(on_event)
    try:
        yield opened
    finally:
        is_collecting = False


def files_of(names: Iterable[str]) -> list[str]:
    """Return the files of those of these modules that are loaded and have one."""
    # Not through `getattr`, which makes a lazy module import things.
    modules = (sys.modules.get(name) for name in names)
    paths = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
    return [path for path in paths if isinstance(path, str)]


def _any_is_source_in(origin: Path, paths: Sequence[str]) -> bool:
    inside = (path for path in paths if path.startswith(f"{origin}/"))
    return any(not path.startswith((sys.prefix, sys.base_prefix)) for path in inside)


def _cuda_has_started() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    status = driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int()))
    return bool(status != _CUDA_ERROR_NOT_INITIALIZED)


def unload_shadowed(folders: Iterable[Path]) -> None:
    """Forget the preloaded packages of which a program has a copy of its own in these folders."""
    if not _preloaded_packages:
        return
    shadowed: set[str] = set()
    for folder in folders:
        with suppress(OSError):
            namesakes = (path for path in folder.iterdir() if path.stem in _preloaded_packages)
            shadowed |= {path.stem for path in namesakes if _is_importable(path)}
    if shadowed:
        _preloaded_packages.difference_update(shadowed)
        for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
            del sys.modules[name]


def _is_importable(path: Path) -> bool:
    return path.suffix == ".py" or (path / "__init__.py").exists()
