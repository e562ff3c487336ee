"""The files that hold the kernels which a side has launched."""

import hashlib
import mmap
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ktui.cuda.build_cache import built_in
from ktui.model.launch import Binary, Launch, TritonFiles
from ktui.worker import device
from ktui.worker.kernel import LoadedKernel
from ktui.worker.launcher import Launcher
from ktui.worker.launches import TritonLaunch, readable

# Reading all of a small library takes hardly longer than reading one of its kernels.
_FEW_KERNELS = 4


def locate(
    launches: Sequence[Launch], by_triton: Sequence[TritonLaunch], side: LoadedKernel
) -> tuple[list[Launch], tuple[Binary, ...]]:
    """Give launches readable names, hashes and their listings' ids. Return their binaries too.

    The kernels of torch and of other libraries get neither a hash nor an id.
    """
    pending = list(by_triton)
    library_with = cache(partial(_library_with, side))
    symbols: dict[Binary, dict[str, None]] = {}
    located = []
    for launch in launches:
        symbol = launch.name
        if pending and pending[0].kernel.name == symbol:
            own = pending.pop(0)
            code, binary = own.launch.code, _of_triton(own.kernel, side)
        else:
            # A copy or a fill has no grid.
            code, binary = (
                side.native_code.get(symbol),
                library_with(symbol) if launch.grid else None,
            )
        if binary:
            symbols.setdefault(binary, {})[symbol] = None
        listing = binary.listing_id(symbol) if binary else None
        located.append(replace(launch, name=readable(symbol), code=code, listing=listing))
    return located, tuple(replace(each, symbols=tuple(symbols[each])) for each in symbols)


def foreseen(side: LoadedKernel, cases: Sequence[str]) -> tuple[Binary, ...]:
    """The binaries that these cases are likely to launch, by what the gate has seen."""
    by_triton = [each for case in cases for each in side.gated_launches.get(case, {}).values()]
    launches = [each.launch for each in by_triton]
    if len(side.native_code) <= _FEW_KERNELS:
        launches += [Launch(symbol, grid=(1,)) for symbol in side.native_code]
    _, binaries = locate(launches, by_triton, side)
    return binaries


def _of_triton(kernel: Any, side: LoadedKernel) -> Binary | None:
    """Triton has loaded the kernel from these files in its cache."""
    paths = {Path(name).suffix: path for name, path in kernel.metadata_group.items()}
    if ".cubin" not in paths or ".ptx" not in paths:
        return None
    function = getattr(getattr(kernel.src, "fn", None), "fn", None)
    file = side.namespace.relative(function.__code__.co_filename) if function else None
    text = side.namespace.program.frozen.get(file or "")
    files = TritonFiles(sys.modules["triton"].__path__[0], paths.get(".ttgir"))
    if function and text:
        files = replace(files, file=file, line=_def_line(text, function.__code__.co_firstlineno))
    return Binary(
        path=paths[".cubin"],
        version=_hashed(kernel.hash, file, text),
        ptx=(paths[".ptx"],),
        triton=files,
    )


def _def_line(text: str, first_decorator: int) -> int | None:
    rest = enumerate(text.split("\n")[first_decorator - 1 :], first_decorator)
    return next((number for number, line in rest if line.lstrip().startswith("def ")), None)


def _library_with(side: LoadedKernel, symbol: str) -> Binary | None:
    """A library registers each kernel by its symbol, even where the code itself is compressed."""
    for path in side.libraries:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            if content.find(symbol.encode() + b"\0") < 0:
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
