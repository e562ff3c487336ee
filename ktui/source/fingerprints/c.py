"""Reading C++ and CUDA into statements.

Digests are stored, so this is not left to a grammar that changes with its version.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ktui.source.fingerprints.statements import CanonicalStatement, Functions, Local, Names, Token

_C_TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | R"(?P<fence>\w*)\(.*?\)(?P=fence)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | \.?\d(?:[eEpP][-+]|[\w.'])* | \w+
    | <<< | >>> | <<= | >>= | << | >> | -> | :: | \+\+ | -- | && | \|\| | [-+*/%&|^!=<>]= | \S | \n
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CONTROL = {"if", "for", "while", "switch"}
_NO_TYPE = {"return", "goto", "case", "delete", "throw", "using", "typedef", "asm", "struct"}
_ATTRIBUTES = {"__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__attribute__"}
_ATTRIBUTES |= {"__align__", "alignas", "decltype"}
_ASSIGNING = "= += -= *= /= %= &= |= ^= <<= >>="
_LEVELS = (", ; return ( ) [ ] { }", f"{_ASSIGNING} ? :", "||", "&&", "|", "^", "&", "== !=")
_BINDING = {
    operator: level
    for level, operators in enumerate((*_LEVELS, "< > <= >=", "<< >>", "+ -", "* / %"))
    for operator in operators.split()
}
_UNARY, _ATOM = 20, 21


class CReader:
    def __init__(self, text: str) -> None:
        self.functions: Functions = defaultdict(list)
        self._words = _c_words(text)
        self._at = 0
        names: dict[str, Local] = {}
        while self._at < len(self._words):
            self._statement("", names, None)

    def _peek(self) -> str:
        return self._words[self._at] if self._at < len(self._words) else ""

    def _take(self) -> list[str]:
        """The next word, or the whole bracket that it opens."""
        start, self._at = self._at, _end_of(self._words, self._at) + 1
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
            self._body(function, names, parent and statement)

    def _body(
        self, function: str, names: dict[str, Local], parent: CanonicalStatement | None
    ) -> None:
        if self._peek() != "{":
            self._statement(function, names, parent)
            return
        end = _end_of(self._words, self._at)
        self._at += 1
        while self._at < end:
            self._statement(function, names, parent)
        self._at = end + 1


def _c_words(text: str) -> list[str]:
    """The tokens without comments. A preprocessor line is one token."""
    words: list[str] = []
    directive: list[str] = []
    for match in _C_TOKEN.finditer(text.replace("\\\n", "") + "\n"):
        word = match[0]
        if word == "\n":
            words += [" ".join(directive)] if directive else []
            directive = []
        elif not word.startswith(("//", "/*")):
            (directive if directive or word == "#" else words).append(word)
    return words


def _end_of(words: Sequence[str], start: int) -> int:
    """Where the bracket at `start` closes. Any other word ends where it is."""
    expected = []
    for at in range(start, len(words)):
        if words[at] in _CLOSERS:
            expected.append(_CLOSERS[words[at]])
        elif expected and words[at] == expected[-1]:
            expected.pop()
        if not expected:
            return at
    raise SyntaxError("a bracket is never closed")


def _outermost(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The words outside brackets. An opening bracket stands for all that it holds."""
    at = 0
    while at < len(words):
        yield at, words[at]
        at = _end_of(words, at) + 1


def _declarators(words: Sequence[str]) -> list[list[str]]:
    """The words before each initialiser in a list, without template arguments and attributes."""
    heads: list[list[str]] = [[]]
    angles, ended, previous = 0, False, ""
    for _, word in _outermost(words):
        if angles or (word == "<" and not ended):
            angles += word.count("<") - word.count(">")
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
    typed = all(word.isidentifier() or word in ("::", "*", "&", "&&") for word in head)
    named = len(head) > 1 and head[-1].isidentifier() and head[-2] != "::"
    return typed and named and head[0].isidentifier() and head[0] not in _NO_TYPE


def _declared(words: list[str], has_body: bool) -> list[str]:
    opening = [at for at, word in _outermost(words) if word == "("]
    if has_body and opening and words[opening[-1] - 1] in ("for", "]"):
        inside = words[opening[-1] + 1 : _end_of(words, opening[-1])]
        first_clause = inside[: inside.index(";")] if ";" in inside else inside
        return _declared(words[: opening[-1]], False) + _declared(first_clause, False)
    heads = _declarators(words)
    if not heads or not _declares(heads[0]):
        return []
    return [head[-1] for head in heads if head[-1].isidentifier()]


def _signature(words: list[str]) -> tuple[str, list[str] | None]:
    """The name of a function and its parameters, or the name of a namespace or class and None."""
    for at, word in _outermost(words):
        if word == "(" and at and words[at - 1] not in _ATTRIBUTES:
            heads = _declarators(words[at + 1 : _end_of(words, at)])
            return words[at - 1], [head[-1] for head in heads if _declares(head)]
    heads = _declarators(words)
    return heads[0][-1] if heads else "", None


def _c_statement(
    words: list[str], names: Names, declared: list[str], parent: CanonicalStatement | None
) -> CanonicalStatement:
    words = _without_redundant_brackets(words)
    tokens: list[Token] = []
    sets = [names[name] for name in declared]
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if word in names and before not in (".", "->", "::"):
            tokens.append(names[word])
            sets += [names[word]] if after in _ASSIGNING.split() else []
        else:
            # Nested templates close with `>>` or `> >`, as the formatter likes.
            tokens += list(word) if word in (">>", ">>>") else [word]
    return CanonicalStatement(tokens, sets, parent)


def _without_redundant_brackets(words: list[str]) -> list[str]:
    words = [";", *words, ";"]
    for start in reversed([at for at, word in enumerate(words) if word == "("]):
        end = _end_of(words, start)
        inside, left, right = words[start + 1 : end], words[start - 1], words[end + 1]
        # What is left is a call, a cast or a template's arguments.
        if not inside or inside[-1] in ("*", "&") or left not in _BINDING or left == ")":
            continue
        if left == "]" or (left == ">" and "<" in words[:start]) or right not in _BINDING:
            continue
        strength = _loosest(inside)
        to_left = _BINDING[left] if _is_binary(words, start - 1) else _UNARY
        to_right = _UNARY + 1 if right == "[" else _BINDING[right]
        if right != "(" and strength > to_left and strength >= to_right:
            del words[end], words[start]
    return words[1:-1]


def _is_binary(words: Sequence[str], at: int) -> bool:
    signed = words[at] in ("+", "-", "*", "&")
    return not signed or (at > 0 and (words[at - 1] not in _BINDING or words[at - 1] in ")]"))


def _loosest(words: list[str]) -> int:
    """How tightly the weakest operator outside brackets binds."""
    levels = [_ATOM]
    for at, word in _outermost(words):
        if word in _BINDING and word not in _CLOSERS:
            levels.append(_BINDING[word] if _is_binary(words, at) else _UNARY)
        elif at == 0 and word in ("(", "!", "~", "++", "--"):
            levels.append(_UNARY)
    return min(levels)
