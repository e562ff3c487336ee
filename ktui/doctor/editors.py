"""Files that tell editors and the shell how ktui builds. What the user wrote in them stays."""

import json
import os
import re
import shlex
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ktui.cuda import advice, toolkit
from ktui.cuda.includes import include_folders
from ktui.doctor.installation import Installation
from ktui.doctor.jsonc import merged
from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.storage import files

_BEGIN = "# ktui begin: `ktui doctor --write` replaces these lines"
_END = "# ktui end"
_OURS = re.compile(r"^(\ufeff?)# ktui begin\b.*?^# ktui end\b", re.MULTILINE | re.DOTALL)
_YAML_CONTENT = re.compile(r"^[ \t]*[^\s#]+", re.MULTILINE)
# What a compile_commands.json made for nvcc holds, and clang refuses.
_NVCC_ONLY = (
    *("-forward-unknown-to-host-compiler", "--generate-code*", "-gencode*", "-arch=*", "--expt-*"),
    *("--extended-lambda", "-Xcompiler*", "-Xptxas*", "-lineinfo", "--use_fast_math", "-rdc=*"),
    *("-ccbin*", "--options-file"),
)
_STAND_IN = Path(__file__).with_name("curand_mtgp32_kernel.h")
_SCRIPT = """\
#!/bin/sh
# Compiles a CUDA file as ktui does, and prints its registers and spills:
#     ./compile-cuda.sh FILE [OPTION...]
# A file with a main() becomes the program build/NAME, and any other build/NAME.o.
set -euf
file=$(realpath "${{1:?usage: $0 FILE [OPTION...]}}")
shift
cd "$(dirname "$0")"
name=$(basename "${{file%.*}}")
own=$(tr -d '\\r' < "$file" | sed -n 's|^[[:space:]]*//[[:space:]]*nvcc-flags:||p')

{ours}

mkdir -p build
if grep -q 'int[[:space:]]*main[[:space:]]*(' "$file"; then
    program "$file" $own "$@" -o "build/$name"
else
    object "$file" $own "$@" -o "build/$name.o"
fi
"""


class Aid(Enum):
    """A file that `ktui doctor --write` can write."""

    CLANGD = "clangd"
    VSCODE = "vscode"
    SCRIPT = "script"

    @property
    def file(self) -> str:
        """Its path from the repository's root."""
        return {
            Aid.CLANGD: ".clangd",
            Aid.VSCODE: ".vscode/c_cpp_properties.json",
            Aid.SCRIPT: "compile-cuda.sh",
        }[self]


@dataclass(frozen=True)
class _Compiler:
    """nvcc and its flags, as another program needs to be told them."""

    nvcc: str
    home: str
    own_folders: list[str]
    toolkit_folders: list[str]
    defines: list[str]
    standard: str
    architecture: str


def write_aids(installation: Installation, aids: Iterable[Aid]) -> list[Path]:
    """Write all these files, or none if one cannot be merged with the user's."""
    compiler, texts = _compiler(installation), {}
    writers = {Aid.CLANGD: _clangd, Aid.VSCODE: _vscode, Aid.SCRIPT: _script}
    for aid in aids:
        path = installation.root / aid.file
        old = files.read_text(path) if path.exists() else ""
        texts[path] = writers[aid](installation, compiler, old)
    for path, text in texts.items():
        files.write_atomically(path, text)
        if path.name == Aid.SCRIPT.file:
            path.chmod(path.stat().st_mode | stat.S_IXUSR)
    return list(texts)


def _compiler(installation: Installation) -> _Compiler:
    if not installation.nvcc:
        cause = tr(
            "{nvcc} was not found, or does not run.", nvcc=installation.settings.cuda.nvcc or "nvcc"
        )
        raise InputError(f"{cause} {tr(advice.INSTALL_NVCC)}")
    # nvcc knows its toolkit, also behind a wrapper script.
    plan = toolkit.reply_to([installation.nvcc, "--dryrun", "-E", "-x", "cu", os.devnull]).text
    top = re.search(r"^#\$ TOP=(.+)", plan, re.MULTILINE)
    listed = " ".join(re.findall(r"^#\$ (?:SYSTEM_)?INCLUDES=(.*)", plan, re.MULTILINE))
    toolkit_folders = re.findall(r'"(?:-I)?(/[^"]*)"', listed)
    root, flags = installation.root, installation.flags
    return _Compiler(
        nvcc=installation.nvcc,
        home=os.path.normpath(top[1] if top else Path(installation.nvcc).resolve().parents[1]),
        own_folders=[os.path.normpath(root / each) for each in include_folders(flags)],
        toolkit_folders=[os.path.normpath(each) for each in toolkit_folders],
        defines=[flag[2:] for flag in flags if flag.startswith("-D") and flag[2:]],
        standard=toolkit.flag_value(flags, "-std", "--std") or "c++17",
        architecture=toolkit.architecture_in(flags) or toolkit.NO_CARD_ARCHITECTURE,
    )


def _marked(*lines: str) -> str:
    return "\n".join([_BEGIN, *lines, _END])


def _replaced(old: str, ours: str) -> str:
    return _OURS.sub(lambda found: found[1] + _with_endings_of(old, ours), old, count=1)


def _with_endings_of(old: str, new: str) -> str:
    return new.replace("\n", "\r\n") if "\r\n" in old else new


def _clangd(installation: Installation, compiler: _Compiler, old: str) -> str:
    """`.clangd` with ktui's flags as its first YAML document, so that the user's overrule them."""
    flags = [
        *("-xcuda", f"--cuda-path={compiler.home}", f"--cuda-gpu-arch={compiler.architecture}"),
        *(f"-std={compiler.standard}", "--no-cuda-version-check", "-Wno-unknown-cuda-version"),
        *(f"-D{each}" for each in compiler.defines),
        *(f"-I{folder}" for folder in compiler.own_folders),
        *(f"-isystem{folder}" for folder in compiler.toolkit_folders),
    ]
    if not any(Path(folder, _STAND_IN.name).exists() for folder in compiler.toolkit_folders):
        flags.append(f"-idirafter{_STAND_IN.parent}")
    ours = _marked(
        "If:",
        r"  PathMatch: .*\.cuh?",
        "CompileFlags:",
        "  Add:",
        *(f"    - {json.dumps(flag, ensure_ascii=False)}" for flag in flags),
        "  Remove:",
        *(f"    - {json.dumps(flag)}" for flag in _NVCC_ONLY),
    )
    if _OURS.search(old):
        return _replaced(old, ours)
    theirs = old.removeprefix("\ufeff")
    # clangd takes an empty document for an error.
    first = _YAML_CONTENT.search(theirs)
    between = "\n---\n" if first and first[0] != "---" else "\n"
    if not theirs:
        between += "# Your own settings go below, after a line of three dashes.\n"
    return old.removesuffix(theirs) + _with_endings_of(old, ours + between) + theirs


def _vscode(installation: Installation, compiler: _Compiler, old: str) -> str:
    def portable(folder: str) -> str:
        if not Path(folder).is_relative_to(installation.root):
            return folder
        return folder.replace(str(installation.root), "${workspaceFolder}", 1)

    configuration = {
        "name": "ktui",
        "compilerPath": compiler.nvcc,
        "cppStandard": compiler.standard,
        "includePath": [*map(portable, compiler.own_folders), *compiler.toolkit_folders],
        "defines": compiler.defines,
    }
    blank = '{\n    "version": 4\n}\n'
    try:
        with files.refusing_deep_nesting(installation.root / Aid.VSCODE.file):
            return merged(old if old.strip() else blank, {"configurations": [configuration]})
    except json.JSONDecodeError as error:
        raise InputError(
            f"{installation.root / Aid.VSCODE.file}:{error.lineno}: {error.msg}"
        ) from error


def _script(installation: Installation, compiler: _Compiler, old: str) -> str:
    start = shlex.join([compiler.nvcc, "-Xptxas=-v"])
    ours = _marked(
        f'program() {{ {start} "$@" {shlex.join(installation.flags)}; }}',
        f'object() {{ {start} -x cu -c "$@" {shlex.join(installation.compiling_flags)}; }}',
    )
    if _OURS.search(old):
        return _replaced(old, ours)
    if old:
        path = installation.root / Aid.SCRIPT.file
        raise Refusal(tr("{path} is not ktui's. Move it away, and try again.", path=path))
    return _SCRIPT.format(ours=ours)
