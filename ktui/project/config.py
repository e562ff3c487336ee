"""`ktui.toml`: which kernels a repository has, and how they are measured."""

import os
import re
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

import msgspec

from ktui.errors import InputError
from ktui.language import Language, set_language, tr
from ktui.model.job import Cache, Objective, Pass, Profiler, Regime, Timer
from ktui.project.cuda_settings import PLAIN_BUILD, Cuda
from ktui.project.overrides import UNCHANGED, Overrides
from ktui.project.roots import project_root
from ktui.storage import files

CONFIG_NAME = files.CONFIG_NAME
_NAME = re.compile(r"\w[\w.-]{0,63}")
# What ktui keeps in a kernel's folder, which may hold the kernel's source too.
_RECORDS = {
    *("memory.md", "decisions.ledger", "runs", "races", "profiles", "patches", "baselines"),
    *(".gitignore", ".gitattributes", ".lock", ".untracked"),
}

Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e9)]


class Peaks(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A card's ceilings. `tflops` is by precision: fp64, fp32, tf32, fp16, bf16, fp8, int8."""

    bandwidth_gb_s: Positive | None = None
    tflops: dict[str, Positive] = {}


class Slurm(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What each job asks for. `gpus` and `time` are written as sbatch takes them."""

    partition: str = ""
    gpus: Annotated[int, msgspec.Meta(ge=0)] | str = 1
    time: Annotated[int, msgspec.Meta(gt=0)] | str = 15
    options: tuple[Annotated[str, msgspec.Meta(pattern="^-")], ...] = ()
    jobs: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Keys that stand at the top of the file, and that a kernel's table may override."""

    python: str | None = None
    bar_percent: Positive = 3.0
    budget_s: Positive = 10.0
    timeout_s: Positive = 600.0
    timer: Timer | None = None
    cache: Cache = Cache.COLD
    regime: Regime | None = None
    timed_pass: Pass = msgspec.field(default=Pass.FORWARD, name="pass")
    optimise: Objective = Objective.TIME
    profiler: Profiler = Profiler.AUTO
    commit: bool = True
    commit_subject: str = "{kernel}: {idea}"
    target: Literal["cuda", "ascend"] = "cuda"
    peaks: Peaks | None = None
    cuda: Cuda = PLAIN_BUILD
    slurm: Slurm | None = None


class _KernelTable(msgspec.Struct, forbid_unknown_fields=True):
    entry: str
    spec: str
    sources: tuple[str, ...] = ()
    problem: Overrides = msgspec.field(default_factory=Overrides)
    family: str | None = None


class _TopTable(msgspec.Struct, forbid_unknown_fields=True):
    format: int = files.FORMAT
    language: Language = Language.EN
    folder: str = "kernel-memory"
    kernels: dict[str, dict[str, Any]] = {}


@dataclass(frozen=True)
class Kernel:
    """One kernel of a project. `file`, `spec` and `sources` are relative to `root`."""

    name: str
    root: Path
    folder: Path
    file: str
    function: str
    spec: str
    sources: tuple[str, ...]
    settings: Settings
    project_kernels: frozenset[str]
    """The names of all the project's kernels."""
    overrides: Overrides
    family: str | None = None

    @property
    def entry(self) -> str:
        """Its `FILE:FUNCTION`."""
        return f"{self.file}:{self.function}"

    @property
    def memory_path(self) -> Path:
        return self.folder / "memory.md"

    @property
    def runs_folder(self) -> Path:
        return self.folder / "runs"

    @property
    def races_folder(self) -> Path:
        return self.folder / "races"

    @property
    def profiles_folder(self) -> Path:
        return self.folder / "profiles"

    def is_record(self, path: str) -> bool:
        """Whether ktui keeps this file for one of the project's kernels."""
        if not path.startswith(self._folders_prefix):
            return False
        name, _, within = path.removeprefix(self._folders_prefix).partition("/")
        return name in self.project_kernels and within.partition("/")[0] in _RECORDS

    @cached_property
    def _folders_prefix(self) -> str:
        parent = self.folder.parent.relative_to(self.root)
        return f"{parent}/" if parent.name else ""


@dataclass(frozen=True)
class Project:
    """A repository's `ktui.toml`, read and checked."""

    root: Path
    language: Language
    settings: Settings
    kernels: tuple[Kernel, ...]
    folder: str
    """Where the kernels' folders are, from the root."""

    def cuda_for(self, file: str) -> Cuda:
        """How to build a file: as the kernel that it is, else as the whole project does."""
        own = (kernel.settings for kernel in self.kernels if kernel.file == file)
        return next(own, self.settings).cuda

    def kernel(self, name: str) -> Kernel:
        """The kernel with that name. Raises, listing the others, if there is none."""
        for kernel in self.kernels:
            if kernel.name == name:
                return kernel
        raise InputError(
            tr(
                "{path} has no kernel {name}. It has: {known}.",
                path=self.root / CONFIG_NAME,
                name=name,
                known=", ".join(kernel.name for kernel in self.kernels) or tr("none"),
            )
        )


def find_project(start: Path) -> Project | None:
    """The project around `start`, or None where there is no `ktui.toml`."""
    root = project_root(start)
    if root is None or not (root / CONFIG_NAME).exists():
        return None
    return parse_project(root, files.read_text(root / CONFIG_NAME))


def load_project(start: Path) -> Project:
    """The project around `start`. Raises, saying how to set one up, if there is none."""
    project = find_project(start)
    if project is None:
        raise InputError(
            tr(
                "No ktui.toml in {path}, or above it in its git repository. "
                "Run `ktui` or `ktui init` to set up a kernel.",
                path=start,
            )
        )
    return project


def parse_project(root: Path, text: str) -> Project:
    """The project that this text of `ktui.toml` describes."""
    path = root / CONFIG_NAME
    try:
        with files.refusing_deep_nesting(path):
            table = tomllib.loads(text.removeprefix("\ufeff"))
        if isinstance(table.get("format"), int):
            files.check_format(path, table["format"])
        shared, rest = _split_settings(table)
        top = msgspec.convert(rest, _TopTable)
        settings = msgspec.convert(shared, Settings)
        names = frozenset(top.kernels)
        kernels = tuple(_kernel(root, top, name, names, shared) for name in top.kernels)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return Project(root, top.language, settings, kernels, top.folder)


def _split_settings(table: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    settings = {
        key: value for key, value in table.items() if key in Settings.__struct_encode_fields__
    }
    return settings, {key: value for key, value in table.items() if key not in settings}


def _kernel(
    root: Path, top: _TopTable, name: str, names: frozenset[str], shared: dict[str, Any]
) -> Kernel:
    own, rest = _split_settings(top.kernels[name])
    try:
        check_name(name)
        if isinstance(own.get("cuda"), dict):
            own["cuda"] = shared.get("cuda", {}) | own["cuda"]
        table = msgspec.convert(rest, _KernelTable)
        if table.family is not None:
            check_name(table.family)
        file, function = split_entry(table.entry)
        return Kernel(
            name=name,
            root=root,
            folder=root / inside(root, f"{top.folder}/{name}"),
            file=inside(root, file),
            function=function,
            spec=inside(root, table.spec),
            sources=tuple(inside(root, pattern) for pattern in table.sources),
            settings=msgspec.convert(shared | own, Settings),
            project_kernels=names,
            overrides=table.problem,
            family=table.family,
        )
    except (ValueError, InputError) as error:
        raise ValueError(f"[kernels.{name}]: {error}") from error


def check_name(name: str) -> None:
    """Refuse a name that could not be a kernel's or a family's folder."""
    if not _NAME.fullmatch(name):
        raise InputError(
            tr("{name!r} cannot be a name. Use up to 64 letters, digits, _ . or -.", name=name)
        )


def split_entry(entry: str) -> tuple[str, str]:
    """`FILE:FUNCTION` as its two parts. The second may have dots, as in `Loss.apply`."""
    file, _, function = entry.rpartition(":")
    if not file or not all(part.isidentifier() for part in function.split(".")):
        raise InputError(
            tr("{entry!r} is not FILE:FUNCTION, such as kernel.py:softmax.", entry=entry)
        )
    return file, function


def inside(root: Path, relative: str) -> str:
    """The path in normal form. Raises if it leaves the working tree, by its name or by a link."""
    path = PurePosixPath(os.path.normpath(relative))
    leaves = path.is_absolute() or ".." in path.parts or ".git" in path.parts
    if leaves or not Path(os.path.realpath(root / path)).is_relative_to(root):
        raise InputError(tr("{path} is outside the repository.", path=relative))
    return str(path)


def with_kernel(
    text: str, name: str, entry: str, spec: str, overrides: Overrides = UNCHANGED, **settings: str
) -> str:
    """The config's text with one more kernel. Appending keeps the user's comments and order."""
    import tomli_w

    keys = {"entry": entry, "spec": spec, **settings}
    if overrides != UNCHANGED:
        keys["problem"] = msgspec.to_builtins(overrides)
    table = tomli_w.dumps({"kernels": {name: keys}})
    gap = "\n" if text.endswith("\n") else "\n\n"
    addition = gap + table
    if "\r\n" in text:
        addition = addition.replace("\n", "\r\n")
    return text + addition


def adopt_language(project: Project) -> None:
    """Speak the project's language, unless the user has asked for one with KTUI_LANG."""
    if not os.environ.get("KTUI_LANG"):
        set_language(project.language)
