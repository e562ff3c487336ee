"""Writing a scaffold into a repository, and setting it up as a kernel."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ktui.errors import InputError, KtuiError, Refusal
from ktui.language import Language, tr
from ktui.loop.remember.notes import set_contract
from ktui.loop.setup import commit_if_new, init_kernel, require_repository, template
from ktui.memory.store import read_memory
from ktui.project import config
from ktui.project.config import Kernel, Project
from ktui.scaffolds.catalogue import Scaffold
from ktui.source.lint.violations import Target
from ktui.storage import files

_BLANK = re.compile(r"(?<=[:：])$", re.MULTILINE)
_HARDWARE = {Target.CUDA: "NVIDIA GPU", Target.ASCEND: "Ascend NPU"}


def new_kernel(
    folder: Path,
    scaffold: Scaffold,
    name: str | None = None,
    *,
    into: str | None = None,
    target: Target | None = None,
    language: Language | None = None,
) -> Kernel:
    """Write the scaffold's kernel and spec, and set them up with a memory file.

    `into` is relative to `folder`, and is by default the kernel's name.
    """
    root = require_repository(folder)
    project = config.find_project(root) or config.parse_project(root, "")
    name = scaffold.function if name is None else name
    config.check_name(name)
    _require_unused(project, name)
    usual_target = Target(project.settings.target)
    if target is None:
        target = usual_target if scaffold.is_triton else Target.CUDA
    place = Path(config.inside(root, os.path.relpath(folder.resolve() / (into or name), root)))
    file, text = _source(scaffold, target)
    source, spec = place / file, place / "spec.py"
    texts = {root / source: text, root / spec: template(f"scaffolds/{scaffold.kind}/spec.py")}
    settings = {} if target is usual_target else {"target": target.value}
    with _written(texts):
        entry = f"{source}:{scaffold.function}"
        kernel = init_kernel(root, name, entry, str(spec), language, **settings)
    _describe(kernel, scaffold.tensors, _HARDWARE[target])
    return kernel


def _require_unused(project: Project, name: str) -> None:
    """A memory file that outlived its kernel is about that kernel, and is not taken over."""
    if any(kernel.name == name for kernel in project.kernels):
        path = project.root / config.CONFIG_NAME
        raise Refusal(tr("{path} already has a kernel {name}.", path=path, name=name))
    path = project.root / project.folder / name
    if os.path.lexists(path):
        raise _exists(path)


def _exists(path: Path) -> Refusal:
    return Refusal(tr("{path} exists, and is never overwritten. Choose another name.", path=path))


def _source(scaffold: Scaffold, target: Target) -> tuple[str, str]:
    """The kernel's file name and its text."""
    name = "kernel.py" if scaffold.is_triton else "kernel.cuh"
    if target is Target.CUDA:
        return name, template(f"scaffolds/{scaffold.kind}/{name}")
    if not scaffold.is_triton:
        raise InputError(
            tr("Only the Triton scaffolds have an Ascend form, not {kind}.", kind=scaffold.kind)
        )
    return name, template(f"scaffolds/{scaffold.kind}/ascend.py")


@contextmanager
def _written(texts: Mapping[Path, str]) -> Iterator[None]:
    """Create the files, and take them away again if anything fails."""
    with ExitStack() as undo:
        for path, text in texts.items():
            if os.path.lexists(path):
                raise _exists(path)
            with files.naming(path):
                missing = [parent for parent in reversed(path.parents) if not parent.exists()]
                for parent in missing:
                    parent.mkdir()
                    undo.callback(_remove_if_empty, parent)
                with path.open("x", encoding="utf-8") as file:
                    undo.callback(path.unlink)
                    file.write(text)
        yield
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _describe(kernel: Kernel, *answers: str) -> None:
    """Fill the first blanks of the memory file's contract."""
    blank = contract = read_memory(kernel.memory_path).contract
    for answer in answers:
        contract = _BLANK.sub(f" {answer}", contract, count=1)
        contract = contract.replace("： ", "：")  # The Chinese colon brings its own space.
    set_contract(kernel, contract, blank)


def start_from(
    root: Path, scaffold: Scaffold, name: str, target: Target, language: Language, commit: bool
) -> Kernel:
    """Make a new kernel at the root, as the app does, and commit it if asked to."""
    kernel = new_kernel(root, scaffold, name, target=target, language=language)
    if commit:
        # If git refuses, the kernel is set up all the same, and the app says what to commit.
        with suppress(KtuiError):
            commit_if_new(kernel)
    return kernel
