"""Reading a kernel's files, and keeping the functions and definitions that its entry reaches."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from ktui.errors import InputError
from ktui.language import tr
from ktui.source.anatomy.call_graph import CallGraph, launchers_among, plain_text
from ktui.source.anatomy.cuda_syntax import read_cuda
from ktui.source.anatomy.python_syntax import read_python
from ktui.source.anatomy.syntax import Definition, Function, FunctionKind, SourceFile, distinct

_CPP_SUFFIXES = (".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".inl", ".hip")
# Whoever names a Python class means these methods.
_ENTRY_METHODS = ("forward", "__call__", "__init__")
_Named = Function | Definition


def read_call_graph(sources: Mapping[str, str], entry_file: str, name: str) -> CallGraph:
    """Read what `name` reaches in `sources`. Raises InputError if it is missing or broken."""
    modules = tuple(_modules(sources, entry_file))
    index = _Index(modules)
    reached = index.reach_from_entry(name, entry_file, sources.get(entry_file, ""))
    functions = tuple(each for each in reached if isinstance(each, Function))
    if not functions:
        own = (module for module in modules if module.file == entry_file)
        known = distinct(function.name for module in own for function in module.functions)
        raise InputError(
            tr(
                "{path} defines no function {name}. It has: {known}.",
                path=entry_file,
                name=name,
                known=", ".join(known) or tr("none"),
            )
        )
    definitions = tuple(each for each in reached if isinstance(each, Definition))
    entry = next((each for each in functions if each.name != "__init__"), functions[0])
    return CallGraph(entry, functions, definitions, modules)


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


class _Index:
    """All that the files define, by name."""

    def __init__(self, modules: tuple[SourceFile, ...]) -> None:
        self._by_name: defaultdict[str, list[_Named]] = defaultdict(list)
        for module in modules:
            for definition in module.definitions:
                self._by_name[definition.name].append(definition)
            for function in module.functions:
                self._by_name[function.name].append(function)
                if function.is_python and function.name in _ENTRY_METHODS:
                    self._by_name[function.owner].append(function)
        self._launchers = launchers_among(each for module in modules for each in module.functions)

    def reach_from_entry(self, name: str, file: str, text: str) -> list[_Named]:
        entries = self._entries(name, file, text)
        # Of a C++ launcher's overloads, the first that reaches a kernel: their constants differ.
        for overload in entries:
            if not overload.is_python:
                reached = self._reach([overload])
                if any(map(_is_kernel, reached)):
                    return reached
        return self._reach(entries)

    def _entries(self, name: str, file: str, text: str) -> list[_Named]:
        """Those in `file`. Else it imports or includes them, most likely from a file it names."""
        if "." in name:
            return self._dotted_entries(name, file, text)
        named = self._by_name[name]
        own = [each for each in named if each.span.file == file]
        free = [each for each in named if isinstance(each, Definition) or each.owner in ("", name)]
        words = set(re.findall(r"\w+", text))
        near = [each for each in free if PurePosixPath(each.span.file).stem in words]
        return own or near or free

    def _dotted_entries(self, name: str, file: str, text: str) -> list[_Named]:
        """A method, or else what it is taken from. An operator is mostly named like its code."""
        first, *_, last = name.removesuffix(".default").split(".")
        if first == "torch":
            return self._entries(last, file, text) or self._entries(f"_{last}", file, text)
        named = self._by_name[last]
        methods = [each for each in named if isinstance(each, Function) and each.owner == first]
        return list(methods) or self._entries(first, file, text)

    def _reach(self, start: list[_Named]) -> list[_Named]:
        reached = list(start)
        for user in reached:
            for mention in user.mentions:
                reached += (each for each in self._meant(user, mention) if each not in reached)
        return reached

    def _meant(self, user: _Named, mention: str) -> list[_Named]:
        """What `user` can mean by a name. Its own file's come before any other's."""
        named = self._by_name[mention.lstrip(".")]
        if mention == user.name:
            # Its own name can only mean the kernel that a launcher is named after.
            named = [each for each in named if user in self._launchers and _is_kernel(each)]
        elif isinstance(user, Function) and not user.is_python and user not in self._launchers:
            named = [each for each in named if each not in self._launchers]
        if user.is_python:
            named = [each for each in named if _python_can_mean(user, mention, each)]
        else:
            named = [each for each in named if not each.is_python]
        return [each for each in named if each.span.file == user.span.file] or named


def _python_can_mean(user: _Named, mention: str, candidate: _Named) -> bool:
    is_attribute = mention.startswith(".")
    if not candidate.is_python:
        return is_attribute  # C++ is called as an attribute of its extension module.
    if is_attribute and candidate is user:
        return False
    if isinstance(candidate, Definition):
        return True
    if not candidate.owner:
        return candidate.is_visible_from(user.span)
    is_own_method = is_attribute and isinstance(user, Function) and candidate.owner == user.owner
    return is_own_method or candidate.owner == mention


def _is_kernel(named: _Named) -> bool:
    return isinstance(named, Function) and named.side is FunctionKind.KERNEL
