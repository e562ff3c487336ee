"""The functions that C++ source defines, and their parameters' names.

Only names and default values come from the text. Types come from the compiler: see `bridge.h`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ktui.cuda.includes import blanked, without_comments

_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
# Four deep, as in CuTe's `__launch_bounds__(decltype(size(Threads{}))::value)`.
_INSIDE_BRACKETS = r"(?:[^()]|\(" * 3 + r"[^()]*" + r"\))*" * 3
_DECORATION = re.compile(
    r"\[\[.*?\]\]|\b(?:__launch_bounds__|__cluster_dims__|__maxnreg__|__attribute__|__declspec)"
    rf"\s*\({_INSIDE_BRACKETS}\)"
)
_NAMESPACE = re.compile(r"\bnamespace\b\s*([\w:]*)\s*$|\bextern\s*$")
_HEAD = re.compile(rf"\b(\w+)\s*\(({_INSIDE_BRACKETS})\)\s*(?:noexcept\s*)?(?:->[^()]*)?$")
_ON_DEVICE = re.compile(r"\b(?:__device__|CUTE_DEVICE|CUTLASS_DEVICE)\b")
_NAME = re.compile(r"(?<=[\s*&>])([A-Za-z_]\w*)\s*(?:\[[^\]]*\]\s*)*$")
_TYPE_WORDS = {"char", "short", "int", "long", "float", "double", "bool", "const", "__restrict__"}


@dataclass(frozen=True)
class CppParameter:
    """A function's parameter. `name` is empty where the source gives none."""

    text: str
    name: str = ""
    default: float | None = None


@dataclass(frozen=True)
class CppFunction:
    """A function's head. `scope` is its namespaces, and `prefix` all before its name."""

    name: str
    scope: str
    line: int
    prefix: str
    parameters: tuple[CppParameter, ...]
    is_definition: bool

    @property
    def is_kernel(self) -> bool:
        return "__global__" in self.prefix

    @property
    def is_launcher(self) -> bool:
        """Whether the host can call it as it stands."""
        on_device = _ON_DEVICE.search(self.prefix) and "__host__" not in self.prefix
        return not (self.is_kernel or on_device or re.search(r"\btemplate\b", self.prefix))

    def __str__(self) -> str:
        return f"{self.name}({', '.join(each.text for each in self.parameters)})"


def functions_in(text: str) -> list[CppFunction]:
    """Functions outside classes. Definitions come before declarations."""
    code = without_comments(text, keep_literals=False)
    for noise in (_DIRECTIVE, _DECORATION):
        code = noise.sub(lambda found: blanked(found[0]), code)
    found = []
    for start, end, scope in _statements(code):
        head = _HEAD.search(code, start, end)
        if head is None:
            continue
        prefix = " ".join(code[start : head.start()].split())
        if prefix and not prefix.endswith(("=", "::", ".")):
            line = code.count("\n", 0, head.start()) + 1
            parameters = tuple(map(_parameter, _split(head[2])))
            found.append(CppFunction(head[1], scope, line, prefix, parameters, code[end] == "{"))
    return sorted(found, key=lambda function: not function.is_definition)


def launchers_in(text: str) -> list[str]:
    """Names to offer as an entry."""
    functions = (each for each in functions_in(text) if each.is_definition and each.is_launcher)
    return list(dict.fromkeys(each.name for each in functions if each.name != "main"))


def _statements(code: str) -> Iterator[tuple[int, int, str]]:
    """Where each statement outside a body starts and ends, and its namespace."""
    scopes: list[str | None] = []  # Each open brace: a namespace's name, or None for a body.
    start = 0
    for mark in re.finditer("[{};]", code):
        if mark[0] != "}" and None not in scopes:
            yield start, mark.start(), "".join(f"{name}::" for name in scopes if name)
        if mark[0] == "{":
            if namespace := _NAMESPACE.search(code, start, mark.start()):
                scopes.append(namespace[1] or "")
            else:
                scopes.append(None)
        elif mark[0] == "}" and scopes:
            scopes.pop()
        start = mark.end()


def _split(listing: str) -> list[str]:
    parts, depth = [""], 0
    for piece in re.findall(r"<<|.", " ".join(listing.split())):
        if piece in ("(", "<"):
            depth += 1
        elif piece in (")", ">") and depth:
            depth -= 1
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part.strip() not in ("", "void")]


def _parameter(text: str) -> CppParameter:
    declaration, _, default = text.partition("=")
    named = _NAME.search(declaration)
    name = named[1] if named and named[1] not in _TYPE_WORDS else ""
    return CppParameter(text, name, _number(default.strip()))


def _number(literal: str) -> float | None:
    words = {"true": 1, "false": 0, "nullptr": 0, "NULL": 0}
    if literal in words:
        return words[literal]
    try:
        return int(literal.rstrip("uUlL"), 0)
    except ValueError:
        try:
            return float(literal.rstrip("fF"))
        except ValueError:
            return None
