"""Reading C++ and CUDA into statements.

Digests are stored, so this is not left to a grammar that changes with its version.
"""

from collections import defaultdict
from collections.abc import Sequence

from ktui.source.fingerprints.c_tokens import (
    ASSIGNMENTS,
    c_words,
    end_of,
    outermost,
    without_redundant_brackets,
)
from ktui.source.fingerprints.statements import CanonicalStatement, Functions, Local, Names, Token

_CONTROL = {"if", "for", "while", "switch"}
_NO_TYPE = {"return", "goto", "case", "delete", "throw", "using", "typedef", "asm", "struct"}
_ATTRIBUTES = {
    "__launch_bounds__",
    "__cluster_dims__",
    "__maxnreg__",
    "__attribute__",
    "__align__",
    "alignas",
    "decltype",
}


class CReader:
    """Reads a C++ file into `functions`: the statements of each, by its dotted name."""

    def __init__(self, text: str) -> None:
        self.functions: Functions = defaultdict(list)
        self._words = c_words(text)
        self._at = 0
        names: dict[str, Local] = {}
        while self._at < len(self._words):
            self._statement("", names, None)

    def _peek(self) -> str:
        return self._words[self._at] if self._at < len(self._words) else ""

    def _take(self) -> list[str]:
        """The next word, or the whole bracket that it opens."""
        start, self._at = self._at, end_of(self._words, self._at) + 1
        return self._words[start : self._at]

    def _head(self) -> tuple[list[str], bool]:
        """The words of the next statement, and whether a body follows them."""
        words: list[str] = []
        # A pragma is about the loop that follows it, so the two are one statement.
        while self._peek().startswith("# pragma unroll"):
            words += self._take()
        if self._peek().startswith("#") or self._peek() in ("else", "do"):
            words += self._take()
            return words, words[-1] in ("else", "do")
        control = self._peek() in _CONTROL
        while (word := self._peek()) not in ("", "}"):
            # After `=`, a brace opens a list of values, unless it follows a lambda's head.
            if word == "{" and ("=" not in words or words[-1] in (")", "]")):
                return words, True
            words += self._take()
            if word == ";" or (control and word == "("):
                return words, word == "("
        if not words and self._peek():
            raise SyntaxError("a brace closes nothing")
        return words, False

    def _statement(
        self, function: str, names: dict[str, Local], parent: CanonicalStatement | None
    ) -> None:
        words, has_body = self._head()
        if has_body:
            names = dict(names)
        if has_body and not parent:
            name, parameters = _signature(words)
            function = f"{function}.{name}"
            if parameters is not None:
                names |= {each: Local(at) for at, each in enumerate(parameters)}
                self.functions[function].append(_c_statement(words, names, parameters, None))
                self._body(function, names, CanonicalStatement(["function"]))
                return
        declared = _declared(words, has_body) if parent else []
        names |= {name: Local() for name in declared}
        statement = _c_statement(words, names, declared, parent)
        if words != [";"]:
            self.functions[function].append(statement)
        if has_body:
            # What a namespace or a class holds is still outside any function.
            self._body(function, names, statement if parent else None)

    def _body(
        self, function: str, names: dict[str, Local], parent: CanonicalStatement | None
    ) -> None:
        if self._peek() != "{":
            self._statement(function, names, parent)
            return
        end = end_of(self._words, self._at)
        self._at += 1
        while self._at < end:
            self._statement(function, names, parent)
        self._at = end + 1


def _declarators(words: Sequence[str]) -> list[list[str]]:
    """The words before each initialiser in a list, without template arguments and attributes."""
    heads: list[list[str]] = [[]]
    open_angles, ended, previous = 0, False, ""
    for _, word in outermost(words):
        if open_angles or (word == "<" and not ended):
            open_angles += word.count("<") - word.count(">")
        elif word == ",":
            heads.append([])
            ended = False
        elif word in ("=", "(", "[", "{", ";", ":") and previous not in _ATTRIBUTES:
            ended = True
        elif not ended and word != "(" and not word.startswith("#"):
            heads[-1].append(word)
        previous = word
    return [head for head in heads if head]


def _declares(head: list[str]) -> bool:
    """Whether words are a type and then a name."""
    typed = all(word.isidentifier() or word in ("::", "*", "&", "&&") for word in head)
    named = len(head) > 1 and head[-1].isidentifier() and head[-2] != "::"
    return typed and named and head[0].isidentifier() and head[0] not in _NO_TYPE


def _declared(words: list[str], has_body: bool) -> list[str]:
    """The variables that a statement declares, or that the header of a loop or a lambda does."""
    opening = [at for at, word in outermost(words) if word == "("]
    if has_body and opening and words[opening[-1] - 1] in ("for", "]"):
        inside = words[opening[-1] + 1 : end_of(words, opening[-1])]
        first_clause = inside[: inside.index(";")] if ";" in inside else inside
        return _declared(words[: opening[-1]], False) + _declared(first_clause, False)
    heads = _declarators(words)
    if not heads or not _declares(heads[0]):
        return []
    return [head[-1] for head in heads if head[-1].isidentifier()]


def _signature(words: list[str]) -> tuple[str, list[str] | None]:
    """The name of a function and its parameters, or the name of a namespace or class and None."""
    for at, word in outermost(words):
        if word == "(" and at and words[at - 1] not in _ATTRIBUTES:
            heads = _declarators(words[at + 1 : end_of(words, at)])
            return words[at - 1], [head[-1] for head in heads if _declares(head)]
    heads = _declarators(words)
    name = heads[0][-1] if heads else ""
    return name, None


def _c_statement(
    words: list[str], names: Names, declared: list[str], parent: CanonicalStatement | None
) -> CanonicalStatement:
    words = without_redundant_brackets(words)
    tokens: list[Token] = []
    sets = [names[name] for name in declared]
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word in names and before not in (".", "->", "::"):
            tokens.append(names[word])
            if after in ASSIGNMENTS:
                sets.append(names[word])
        elif word in (">>", ">>>"):
            # Nested templates close with `>>` or `> >`, as the formatter likes.
            tokens += list(word)
        else:
            tokens.append(word)
    return CanonicalStatement(tokens, sets, parent)
