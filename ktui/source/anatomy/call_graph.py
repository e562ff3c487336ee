"""The part of a kernel's files that its entry reaches, and what the names in it stand for."""

import ast
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import PurePosixPath

from ktui.errors import InputError
from ktui.language import tr
from ktui.source.anatomy.cuda_syntax import read_cuda
from ktui.source.anatomy.python_syntax import read_python
from ktui.source.anatomy.syntax import (
    CallExpression,
    Definition,
    Function,
    FunctionKind,
    Parameter,
    SourceFile,
    Span,
    Statement,
    names_in,
    split_arguments,
    walk,
)

_CPP_SUFFIXES = (".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".inl", ".hip")

_ENTRY_METHODS = ("forward", "__call__", "__init__")
_ARITHMETIC: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_WRAPPED_NUMBER = re.compile(r"\bInt<([^<>]+)>(?:\{\})?|\b_(\d+)\b(?:\{\})?|\b(\d+)[uUlL]+\b")
_DEPTH_LIMIT = 12


@dataclass(frozen=True)
class CallSite:
    """A place where a function is called or launched."""

    caller: Function
    statement: Statement
    call: CallExpression


@dataclass(frozen=True)
class CallGraph:
    entry: Function
    functions: tuple[Function, ...]
    definitions: tuple[Definition, ...]
    modules: tuple[SourceFile, ...]

    @cached_property
    def kernels(self) -> tuple[Function, ...]:
        """What is launched. A Triton function that only other ones call is no kernel."""
        return tuple(
            each
            for each in self.functions
            if each.side is FunctionKind.KERNEL
            and not any(site.caller.side is not FunctionKind.HOST for site in self.sites(each))
        )

    def sites(self, function: Function) -> list[CallSite]:
        return self._sites.get(function, [])

    def callee(self, caller: Function, call: CallExpression) -> Function | None:
        """The function that a call means, also where a variable holds the kernel."""
        if re.match(r"(?:tl|torch|triton|F|cute|std|wmma|cub)(?:\.|::)", call.name):
            return None
        names = [call.short_name]
        if call.launch:
            values = (each.value for each in self.assignments(caller, call.short_name))
            names += (name for value in values for name in names_in(value))
        found = [each for name in names for each in self._by_name[name] if each is not caller]
        found = [each for each in found if each.is_visible_from(caller.span)]
        if call.launch:
            found = [each for each in found if each.side is FunctionKind.KERNEL]
        elif not caller.is_python and caller not in self._launchers:
            found = [each for each in found if each not in self._launchers]
        if caller.is_python and "." not in call.name:
            found = [each for each in found if not each.owner]
        return min(
            found,
            key=lambda each: (
                len(each.parameters) < len(call.arguments),
                each.span.file != caller.span.file,
                abs(len(each.parameters) - len(call.arguments)),
            ),
            default=None,
        )

    @cached_property
    def _launchers(self) -> set[Function]:
        return _launchers(self.functions)

    def assignments(self, function: Function, name: str) -> list[Statement]:
        return self._assignments[function].get(name, [])

    def meaning(self, function: Function, name: str) -> tuple[Function, str] | None:
        """The one expression that `name` stands for, with the function to read it in."""
        if assigned := [each for each in self.assignments(function, name) if each.operator]:
            is_plain = len(assigned[0].targets) == 1 and assigned[0].operator == "="
            is_single = len({each.value for each in assigned}) == 1
            is_set = not assigned[0].extents and all(name != x.name for x in function.parameters)
            return (function, assigned[0].value) if is_plain and is_single and is_set else None
        if given := self.arguments(function, name):
            values = {self.number(*each) or each[1] for each in given} if given[1:] else {0}
            return given[0] if len(values) == 1 else None
        for parameter in (*function.templates, *function.parameters):
            if parameter.name == name:
                return (function, parameter.default) if parameter.default else None
        found = {each.value for each in self.definitions if each.name == name}
        return (function, found.pop()) if len(found) == 1 and "" not in found else None

    def arguments(self, function: Function, name: str) -> list[tuple[Function, str]]:
        """What each caller passes for a parameter or a template parameter."""
        found = []
        for site in self.sites(function):
            given = {
                **_bind(function.templates, site.call.templates or self._instance(site)),
                **_bind(function.parameters, site.call.arguments),
                **site.call.keywords,
            }
            if name in given:
                found.append((site.caller, self._as_at(site, given[name])))
        return found

    def _as_at(self, site: CallSite, name: str) -> str:
        """A C++ constant that is declared in several scopes, as the call sees it."""
        declared = [each for each in self.assignments(site.caller, name) if each.declared]
        earlier = [each for each in declared if each.span.first <= site.statement.span.first]
        return earlier[-1].value if declared[1:] and earlier and earlier[-1].value else name

    def _instance(self, site: CallSite) -> list[str]:
        """The template arguments of a kernel that is launched through a variable."""
        for each in self.assignments(site.caller, site.call.name):
            if found := re.search(r"(?<!_cast)<(?!void)(.*)>", each.value):
                return split_arguments(found[1])
        return []

    def number(self, function: Function, expression: str) -> int | None:
        """The value of integer arithmetic on constants, where the source fixes it."""
        key = (function, expression)
        if key not in self._numbers:
            # Entered first, so that a name defined by itself ends the search.
            self._numbers[key] = None
            text = _WRAPPED_NUMBER.sub(lambda x: f"({x[1] or x[2] or x[3]})", expression)
            with suppress(SyntaxError, ValueError, ArithmeticError, RecursionError):
                tree = ast.parse(text.strip().replace("::", "."), mode="eval")
                self._numbers[key] = self._evaluate(function, tree.body)
        return self._numbers[key]

    def _evaluate(self, function: Function, node: ast.expr) -> int | None:
        if isinstance(node, ast.Constant):
            return node.value if type(node.value) is int else None
        if isinstance(node, ast.Name):
            meaning = self.meaning(function, node.id)
            return self.number(*meaning) if meaning else None
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            left, right = (self._evaluate(function, each) for each in (node.left, node.right))
            if left is not None and right is not None:
                return _ARITHMETIC[type(node.op)](left, right)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "tl.constexpr" and node.args:
            return self._evaluate(function, node.args[0])
        return None

    def sources_of(self, function: Function, expression: str) -> str:
        """The expression, followed by all that was assigned to the names it depends on."""
        seen: set[tuple[Function, str]] = set()
        texts = []
        pending = [(function, expression, 0)]
        while pending:
            scope, text, depth = pending.pop()
            texts.append(text)
            for name in names_in(text) if depth < _DEPTH_LIMIT else ():
                if (scope, name) not in seen:
                    seen.add((scope, name))
                    pending += ((*each, depth + 1) for each in self._origins(scope, name))
        return " ; ".join(texts)

    @cached_property
    def _origins(self) -> Callable[[Function, str], list[tuple[Function, str]]]:
        @cache
        def origins(scope: Function, name: str) -> list[tuple[Function, str]]:
            own = [each.value for each in self.assignments(scope, name)] + loop_starts(scope, name)
            given = [] if scope in self.kernels else self.arguments(scope, name)
            return [*((scope, each) for each in own), *given]

        return origins

    def shape_of(self, function: Function, layout: str) -> tuple[Function, tuple[str, ...]]:
        """The extents of a CuTe layout, followed back through arguments and aliases."""
        for _ in range(_DEPTH_LIMIT):
            if shape := re.search(r"make_shape\(((?:[^()<>]|<[^<>]*>)*)\)", layout):
                return function, tuple(each.strip() for each in shape[1].split(","))
            name = re.sub(r"^decltype\(|\)$|\{\}$", "", layout)
            if not (meaning := self.meaning(function, name)):
                break
            function, layout = meaning
        return function, ()

    def search(self, pattern: str) -> list[tuple[Span, re.Match[str]]]:
        """Each match in the code that the entry reaches, with its line."""
        found = []
        for file, code in self._live_code:
            for match in re.finditer(pattern, code):
                row = code.count("\n", 0, match.start()) + 1
                found.append((Span(file, row, row), match))
        return found

    @cached_property
    def _live_code(self) -> list[tuple[str, str]]:
        found = []
        reached: tuple[Function | Definition, ...] = (*self.functions, *self.definitions)
        for module in self.modules:
            own = {id(each) for each in (*module.functions, *module.definitions)}
            rows = {row for each in reached if id(each) in own for row in each.span.lines}
            lines = enumerate(module.customary_code.split("\n"), 1)
            if rows:
                found.append((module.file, "\n".join(x * (row in rows) for row, x in lines)))
        return found

    @cached_property
    def _numbers(self) -> dict[tuple[Function, str], int | None]:
        return {}

    @cached_property
    def _by_name(self) -> Mapping[str, list[Function]]:
        found = defaultdict(list)
        for function in self.functions:
            for name in (function.name, *function.aliases):
                found[name].append(function)
        return found

    @cached_property
    def _assignments(self) -> dict[Function, dict[str, list[Statement]]]:
        found: dict[Function, dict[str, list[Statement]]] = {each: {} for each in self.functions}
        for function in self.functions:
            for statement in walk(function.body):
                for name in statement.targets:
                    found[function].setdefault(name, []).append(statement)
        return found

    @cached_property
    def _sites(self) -> dict[Function, list[CallSite]]:
        found = defaultdict(list)
        for caller in self.functions:
            for statement in walk(caller.body):
                for call in statement.calls:
                    if callee := self.callee(caller, call):
                        found[callee].append(CallSite(caller, statement, call))
        return found


def loop_starts(function: Function, name: str) -> list[str]:
    """The first values of a loop's variable."""
    loops = (each.range for each in walk(function.body) if each.range)
    return [each.start for each in loops if each.variable == name]


def _launchers(functions: Iterable[Function]) -> set[Function]:
    """C++ that launches a kernel, at any remove. Device code never means it, whatever its name."""
    hosts = [each for each in functions if each.side is FunctionKind.HOST and not each.is_python]
    found = {x for x in hosts if any(call.launch for y in walk(x.body) for call in y.calls)}
    while more := {x for x in hosts if any(y.name in x.mentions for y in found)} - found:
        found |= more
    return found


def _bind(parameters: Iterable[Parameter], arguments: Iterable[str]) -> dict[str, str]:
    # After `*args`, positions say nothing.
    arguments = takewhile(lambda each: not each.startswith("*"), arguments)
    return {each.name: given for each, given in zip(parameters, arguments, strict=False)}


def read_program(sources: Mapping[str, str], entry_file: str, name: str) -> CallGraph:
    modules = tuple(_modules(sources, entry_file))
    index: dict[str, list[Function | Definition]] = defaultdict(list)
    for module in modules:
        for definition in module.definitions:
            index[definition.name].append(definition)
        for function in module.functions:
            index[function.name].append(function)
            if function.is_python and function.name in _ENTRY_METHODS:
                index[function.owner].append(function)
    named = _entries(index[name], name, entry_file, sources.get(entry_file, ""))
    # Of a launcher's overloads, the first that reaches a kernel: their constants differ.
    overloads = [_reach([each], index) for each in named if not each.is_python]
    launching = (each for each in overloads if any(map(_is_kernel, each)))
    reached = next(launching, None) or _reach(named, index)
    functions = tuple(each for each in reached if isinstance(each, Function))
    if not functions:
        known = [x.name for each in modules if each.file == entry_file for x in each.functions]
        raise InputError(
            tr(
                "{path} defines no function {name}. It has: {known}.",
                path=entry_file,
                name=name,
                known=", ".join(dict.fromkeys(known)) or tr("none"),
            )
        )
    definitions = tuple(each for each in reached if isinstance(each, Definition))
    entry = next((each for each in functions if each.name != "__init__"), functions[0])
    return CallGraph(entry, functions, definitions, modules)


def _entries(
    named: list[Function | Definition], name: str, file: str, text: str
) -> list[Function | Definition]:
    """Those in `file`. Else it imports or includes them, most likely from a file that it names."""
    free = [x for x in named if isinstance(x, Definition) or x.owner in ("", name)]
    near = [x for x in free if PurePosixPath(x.span.file).stem in re.findall(r"\w+", text)]
    return [each for each in named if each.span.file == file] or near or free


def _is_kernel(named: Function | Definition) -> bool:
    return isinstance(named, Function) and named.side is FunctionKind.KERNEL


def _reach(
    start: list[Function | Definition], index: Mapping[str, list[Function | Definition]]
) -> list[Function | Definition]:
    reached = list(start)
    launchers = _launchers(x for each in index.values() for x in each if isinstance(x, Function))
    for each in reached:
        for mention in each.mentions:
            known = index.get(mention.lstrip("."), [])
            if mention == each.name:
                known = [x for x in known if each in launchers and _is_kernel(x)]
            elif isinstance(each, Function) and not each.is_python and each not in launchers:
                known = [x for x in known if x not in launchers]
            reached += (found for found in _meant(each, mention, known) if found not in reached)
    return reached


def _meant(
    user: Function | Definition, mention: str, candidates: list[Function | Definition]
) -> list[Function | Definition]:
    """Those of one name that `user` can mean. Its own file's come before any other's."""
    owner = user.owner if isinstance(user, Function) else ""
    if user.is_python:
        candidates = [
            x for x in candidates if not isinstance(x, Function) or x.is_visible_from(user.span)
        ]
        is_attribute = mention.startswith(".")
        candidates = [
            each
            for each in candidates
            if (is_attribute or each.is_python)
            and (
                not isinstance(each, Function)
                or not (each.is_python and each.owner)
                or each.owner in (mention, owner if is_attribute else None)
            )
            and not (is_attribute and each is user)
        ]
    else:
        candidates = [each for each in candidates if not each.is_python]
    return [each for each in candidates if each.span.file == user.span.file] or candidates


def _modules(sources: Mapping[str, str], entry_file: str) -> Iterator[SourceFile]:
    for file, raw in sources.items():
        text = plain_text(raw)
        if file.lower().endswith(_CPP_SUFFIXES):
            yield read_cuda(file, text)
        elif file.endswith(".py"):
            try:
                module, cuda = read_python(file, text)
            except InputError:
                if file == entry_file:
                    raise
                continue
            yield module
            if cuda:
                yield read_cuda(file, cuda)
        elif file == entry_file:
            raise InputError(tr("{path} is named like neither Python nor CUDA source.", path=file))


def plain_text(source: str) -> str:
    """With `\\n` for every line ending, and without a byte order mark."""
    return re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
