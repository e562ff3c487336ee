"""The `[cuda]` table of `ktui.toml`, and the files that C++ source adds to a kernel's."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

import msgspec

from ktui.cuda import includes
from ktui.cuda.toolkit import architecture_flag
from ktui.model.build import SOURCE_SUFFIXES

_QUOTED_NAME = re.compile(r"""["']([\w./-]{1,200}\.\w{1,3})["']""")


class Cuda(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How to build CUDA kernels.

    Paths are from the repository's root. A library is a name for `-l`, or a file.
    """

    nvcc: str | None = None
    arch: Annotated[str, msgspec.Meta(pattern=r"^sm_\d+[af]?$")] | None = None
    flags: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()

    def compiler(self, root: Path) -> str | None:
        """The nvcc that is configured: a full path, or a name to look for on the PATH."""
        if self.nvcc and "/" in self.nvcc:
            return str(root / _expanded(self.nvcc))
        return self.nvcc

    def nvcc_flags(self, root: Path) -> tuple[str, ...]:
        """All of it as flags. A folder inside `root` is named from there, whatever was written."""
        words = [architecture_flag(self.arch)] if self.arch else []
        words += [f"-I{_expanded(folder)}" for folder in self.include]
        for library in self.libraries:
            words += _linking(_expanded(library))
        flags = includes.split_flags([*self.flags, shlex.join(words)])
        return tuple(flag.replace(f"-I{root}/", "-I", 1) for flag in flags)


PLAIN_BUILD = Cuda()


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))  # noqa: PTH111


def _linking(library: str) -> list[str]:
    path = PurePosixPath(library)
    if ".so" in path.suffixes:
        return [f"-L{path.parent}", f"-l:{path.name}"]
    if path.suffix in (".a", ".o"):
        return [library]
    return [f"-l{library.removeprefix('-l')}"]


def native_paths(
    path: str, content: bytes, flags: Sequence[str], exists: Callable[[str], bool]
) -> Iterator[str]:
    """The C++ files in the tree that this file includes, is linked with, or has torch build."""

    def is_inside(other: str) -> bool:
        return not other.startswith(("/", "../")) and exists(other)

    if path.endswith(SOURCE_SUFFIXES):
        folders = includes.include_folders(flags)
        yield from includes.included_by(path, includes.decoded(content), folders, is_inside)
        yield from filter(is_inside, map(os.path.normpath, includes.linked_sources(flags)))
    elif path.endswith(".py") and b"cpp_extension" in content:
        for name in _QUOTED_NAME.findall(includes.decoded(content)):
            places = (os.path.normpath(each) for each in (Path(path).parent / name, name))
            if name.endswith(SOURCE_SUFFIXES) and (found := next(filter(is_inside, places), None)):
                yield found
