"""Setting up a kernel: its table in `ktui.toml`, and its memory file."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources
from pathlib import Path
from string import Template

from ktui.cuda.includes import decoded
from ktui.cuda.signature import launchers_in
from ktui.errors import InputError, KtuiError, Refusal
from ktui.language import Language, tr
from ktui.memory import driver, ledger
from ktui.model.build import is_native
from ktui.model.job import SpecFormat
from ktui.model.markdown import escape
from ktui.project import config, gpumode, kernelbench
from ktui.project.commits import commit_files
from ktui.project.config import Kernel
from ktui.project.imports import parse_python
from ktui.project.overrides import UNCHANGED, Overrides
from ktui.project.repository import Repository
from ktui.project.roots import project_root
from ktui.project.sources import (
    listed_sources,
    read_source,
    require_names,
    top_level_names,
)
from ktui.project.trees import WorkingTree
from ktui.runs.start import spec_formats
from ktui.source.python_module import PythonModule
from ktui.storage import files

_FILES_SCANNED = 400
_SPEC_NAMES = {"CASES", "make_inputs", "reference"}


def template(name: str) -> str:
    """The text of one of the files that ktui starts a project with."""
    return resources.files("ktui.memory_templates").joinpath(name).read_text(encoding="utf-8")


def require_repository(folder: Path) -> Path:
    """The root of the project or git repository around `folder`. Raises InputError without one."""
    root = project_root(folder)
    if root is None:
        raise InputError(
            tr(
                "{path} is not in a git repository, and baselines come from git. "
                "Run `git init` first, or try `ktui demo`.",
                path=folder,
            )
        )
    return root


def init_kernel(
    folder: Path,
    name: str,
    entry: str,
    spec: str,
    language: Language | None,
    overrides: Overrides = UNCHANGED,
    is_own_project: bool = False,
    /,
    **settings: str,
) -> Kernel:
    """Add a kernel to the repository around `folder`, to which the paths are relative.

    With `is_own_project`, `ktui.toml` goes in `folder` itself.
    """
    root = require_repository(folder)
    if is_own_project:
        root = folder.resolve()
    config.check_name(name)
    file, function = config.split_entry(entry)
    spec_path = spec_formats.spec_file(folder / spec)
    _require_fit(folder / file, function, spec_path)
    file = os.path.relpath(folder.resolve() / file, root)
    spec = os.path.relpath(folder.resolve() / os.path.relpath(spec_path, folder), root)
    spec_formats.take_spec(root, config.inside(root, spec), overrides)
    path = root / config.CONFIG_NAME
    with files.locked(Repository(root).git_path("ktui.lock")):
        blank = Template(template("ktui.toml")).substitute(language=(language or Language.EN).value)
        text = files.read_text(path) if path.exists() else blank
        known = {kernel.name: kernel for kernel in config.parse_project(root, text).kernels}
        if name not in known:
            text = config.with_kernel(text, name, f"{file}:{function}", spec, overrides, **settings)
        elif known[name].memory_path.exists():
            raise Refusal(tr("{path} already has a kernel {name}.", path=path, name=name))
        project = config.parse_project(root, text)
        kernel = project.kernel(name)
        create_memory(kernel, language or project.language)
        files.write_atomically(path, text)
        driver.install(Repository(root))
    return kernel


def create_memory(kernel: Kernel, language: Language) -> None:
    """Write a blank memory file, unless there is one."""
    if kernel.memory_path.exists():
        return
    values = {"name": kernel.name, "entry": kernel.entry, "spec": kernel.spec}
    blank = Template(template(f"memory.{language.value}.md"))
    text = blank.substitute({key: escape(value) for key, value in values.items()})
    contents = {
        ".gitignore": ".lock\n.*.tmp\n",
        ".gitattributes": f"memory.md merge=ktui\n{ledger.NAME} merge=union\n*.patch -text\n",
        ledger.NAME: ledger.BLANK,
        kernel.memory_path.name: text,
    }
    for name, content in contents.items():
        # Never over what is there, be it a link: the old ledger tells what a lost file held.
        if not os.path.lexists(kernel.folder / name):
            files.write_atomically(kernel.folder / name, content)


def _require_fit(file: Path, function: str, spec: Path) -> None:
    if spec_formats.is_program(spec.name):
        files.read_bytes(file)  # Only the program's own commands know what to find in it.
        return
    if is_native(file.name):
        _require_launcher(file, function)
    elif function.startswith("torch."):
        files.read_bytes(file)  # Only importing it shows which operators it registers.
    else:
        require_names(file, {function.partition(".")[0]})
    if spec_formats.form_of(spec.name, files.read_bytes(spec)) is SpecFormat.PYTHON:
        require_names(spec, _SPEC_NAMES)


def _require_launcher(path: Path, function: str) -> None:
    text = decoded(files.read_bytes(path))
    # It may be in a header, which only a build can tell.
    if '#include "' not in text and function not in launchers_in(text):
        raise InputError(tr("{path} does not define {names}.", path=path, names=function))


def discover(root: Path) -> tuple[list[str], list[str]]:
    """Likely entries and specs in the repository, for the set-up form to offer."""
    tree = WorkingTree(root)
    paths = sorted(tree.matching(["*.py"]), key=lambda path: path.count("/"))
    entries: list[str] = []
    specs = []
    for path in paths[:_FILES_SCANNED]:
        module = parse_python(tree.read(path))
        names = top_level_names(module) if module else set()
        if "ModelNew" in names:
            entries.insert(0, f"{path}:ModelNew")
        elif "custom_kernel" in names:
            entries.insert(0, f"{path}:custom_kernel")
        elif names >= _SPEC_NAMES or names >= kernelbench.NAMES:
            specs.append(path)
        elif module:
            entries += [f"{path}:{name}" for name in _host_functions(PythonModule(module))]
    for path in tree.matching(["*.cu", "*.cuh"])[:_FILES_SCANNED]:
        entries += [f"{path}:{name}" for name in launchers_in(decoded(tree.read(path)))]
    specs += tree.matching([gpumode.TASK_FILE, f"*/{gpumode.TASK_FILE}"])
    tables = tree.matching(["*.toml"])[:_FILES_SCANNED]
    specs += [path for path in tables if _is_harness(root, path)]
    return entries, specs


def _is_harness(root: Path, path: str) -> bool:
    try:
        spec_formats.program_device(root, path)
    except InputError:
        return False
    return True


def _host_functions(module: PythonModule) -> Iterator[str]:
    """The public functions that could be called with tensors, as a kernel's entry is."""
    for node in module.tree.body:
        if not isinstance(node, ast.FunctionDef) or not node.args.args:
            continue
        is_compiled = node in module.triton_functions or module.foreign_language(node)
        if not is_compiled and not node.name.startswith(("_", "test")):
            yield node.name


def set_up(
    root: Path, name: str, entry: str, spec: str, language: Language, commit: bool
) -> Kernel:
    """Add a kernel from the app: start its spec if that is missing, and commit if asked to."""
    path = root / config.inside(root, spec)
    is_new = not path.exists()
    if is_new and path.suffix not in (".py", ".toml"):
        raise InputError(tr("A new spec is a Python file, or a TOML file for a benchmark program."))
    if is_new:
        files.write_atomically(
            path, template("spec.py" if path.suffix == ".py" else "program.toml")
        )
    try:
        kernel = init_kernel(root, name, entry, spec, language)
    except KtuiError:
        if is_new:
            path.unlink()
        raise
    if commit:
        # If git refuses, the kernel is set up all the same, and the app says what to commit.
        with suppress(KtuiError):
            commit_if_new(kernel)
    return kernel


def commit_if_new(kernel: Kernel) -> bool:
    """Commit a kernel that git does not have yet, so that there is a baseline."""
    repository = Repository(kernel.root)
    head = repository.resolve("HEAD")
    if head and kernel.file in repository.blobs(head):
        return False
    flags = kernel.settings.cuda.nvcc_flags(kernel.root)
    tree = WorkingTree(kernel.root)
    source = read_source(tree, kernel.file, listed_sources(tree, kernel), flags)
    spec = spec_formats.take_spec(kernel.root, kernel.spec, kernel.overrides).source
    paths = [*source, *spec, config.CONFIG_NAME, str(kernel.folder.relative_to(kernel.root))]
    commit_files(repository, repository.visible_files(*paths), f"{kernel.name}: set up ktui\n")
    return True
