"""The files that hold the kernels which a side has launched."""

import hashlib
import mmap
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ktui.cuda.build_cache import built_in
from ktui.model.launch import Binary, Launch, TritonFiles
from ktui.worker import device
from ktui.worker.kernel import LoadedKernel
from ktui.worker.launcher import Launcher
from ktui.worker.launches import TritonLaunch


def locate(
    launches: Sequence[Launch], by_triton: Sequence[TritonLaunch], side: LoadedKernel
) -> tuple[list[Launch], tuple[Binary, ...]]:
    """Return the launches with their listings' ids, and the binaries to make those from.

    The launches are still named by their symbols. Those of torch and of libraries get no id.
    """
    pending = list(by_triton)
    symbols: dict[Binary, dict[str, None]] = {}
    libraries: dict[str, Binary | None] = {}
    located = []
    for launch in launches:
        if pending and pending[0].kernel.name == launch.name:
            binary = _of_triton(pending.pop(0).kernel, side)
        else:
            if launch.name not in libraries:
                libraries[launch.name] = _library_with(launch, side)
            binary = libraries[launch.name]
        if binary:
            symbols.setdefault(binary, {})[launch.name] = None
            launch = replace(launch, listing=binary.listing_id(launch.name))
        located.append(launch)
    return located, tuple(replace(each, symbols=tuple(symbols[each])) for each in symbols)


def _of_triton(kernel: Any, side: LoadedKernel) -> Binary | None:
    """Triton has loaded the kernel from these files in its cache."""
    paths = {Path(name).suffix: path for name, path in kernel.metadata_group.items()}
    if ".cubin" not in paths or ".ptx" not in paths:
        return None
    function = getattr(getattr(kernel.src, "fn", None), "fn", None)
    file = side.namespace.relative(function.__code__.co_filename) if function else None
    text = side.namespace.program.frozen.get(file or "")
    package = sys.modules["triton"].__path__[0]
    return Binary(
        path=paths[".cubin"],
        version=_hashed(kernel.hash, file, text),
        ptx=(paths[".ptx"],),
        triton=TritonFiles(package, paths.get(".ttgir"), file if text else None),
    )


def _library_with(launch: Launch, side: LoadedKernel) -> Binary | None:
    """A library registers each kernel by its symbol, even where the code itself is compressed."""
    if not launch.grid:
        return None  # A copy or a fill.
    for path in side.libraries:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            if content.find(launch.name.encode() + b"\0") < 0:
                continue
        frozen = sorted(side.namespace.program.frozen.items())
        ptx = side.function.ptx if isinstance(side.function, Launcher) else ()
        return Binary(
            path=str(path),
            version=_hashed(str(path), path.stat().st_mtime_ns, frozen),
            architecture=device.architecture(),
            ptx=tuple(map(str, ptx)),
            built_in=built_in(path),
        )
    return None


def _hashed(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()
