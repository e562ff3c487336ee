"""The files and flags that C++ source brings with it, read without running the preprocessor."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from ktui.model.build import ENTRY_SUFFIXES

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)"""
    r"""|R"(\w{0,16})\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'""",
    re.DOTALL,
)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)
_OWN_FLAGS = re.compile(r"^[ \t]*//[ \t]*nvcc-flags:(.*)", re.MULTILINE)
_LONG_FORMS = {"--include-path": "-I", "--library-path": "-L"}


def decoded(content: bytes) -> str:
    """Source as UTF-8 with plain newlines. Compilers take any bytes in a comment, so this does."""
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", errors="replace"))


def blanked(text: str) -> str:
    """Spaces in place of the text, so that every later offset and line stays as it is."""
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str, keep_literals: bool = True) -> str:
    """The text with its comments blanked, and unless they are kept its strings and characters."""

    def replacement(found: re.Match[str]) -> str:
        is_literal = not found[0].startswith("/")
        return found[0] if is_literal and keep_literals else blanked(found[0])

    return _COMMENT_OR_LITERAL.sub(replacement, text)


def own_flags(text: str) -> list[str]:
    """The flags in a file's `// nvcc-flags:` lines."""
    return split_flags(_OWN_FLAGS.findall(text))


def split_flags(lines: Iterable[str]) -> list[str]:
    """Words as a shell would split them, with each `-I` and `-L` joined to its folder."""
    flags: list[str] = []
    for word in chain.from_iterable(map(_words, lines)):
        name, _, value = word.partition("=")
        if flags and flags[-1] in _LONG_FORMS.values():
            flags[-1] += word
        elif name in _LONG_FORMS:
            flags.append(_LONG_FORMS[name] + value)
        else:
            flags.append(word)
    return flags


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()  # nvcc will name the flag with the stray quote.


def include_folders(flags: Iterable[str]) -> list[str]:
    """The folders that `-I` flags name."""
    return [flag[2:] for flag in flags if flag.startswith("-I")]


def linked_sources(flags: Iterable[str]) -> list[str]:
    """The source files among the flags, which nvcc compiles and links too."""
    return [flag for flag in flags if flag.endswith(ENTRY_SUFFIXES) and not flag.startswith("-")]


def included_by(
    path: str, text: str, folders: Sequence[str], exists: Callable[[str], bool]
) -> Iterator[str]:
    """The files that `text` includes, where they can be found. Every branch of an #if counts."""
    for quoted, angled in _INCLUDE.findall(without_comments(text)):
        bases = [os.path.dirname(path), *folders] if quoted else folders  # noqa: PTH120
        options = (os.path.normpath(os.path.join(base, quoted or angled)) for base in bases)  # noqa: PTH118
        if found := next(filter(exists, options), None):
            yield found


def read_with_includes(
    paths: Iterable[str],
    folders: Sequence[str],
    exists: Callable[[str], bool],
    read: Callable[[str], bytes],
) -> dict[str, bytes]:
    """Those of `paths` that exist and all that they include, the first path first."""
    found: dict[str, bytes] = {}
    pending = [path for path in map(os.path.normpath, paths) if exists(path)]
    while pending:
        path = pending.pop(0)
        if path not in found:
            found[path] = read(path)
            pending += included_by(path, decoded(found[path]), folders, exists)
    return found
