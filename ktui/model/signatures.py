"""The parts of a demangled C++ function: its scopes, its name and its template arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_ANONYMOUS = re.compile(r"(?:\(anonymous namespace\)|<?unnamed>|\{anonymous\})::")
# A `<` opens a list only straight after a name. Elsewhere it compares, as do `>=` and `->`.
_PIECE = re.compile(r"->|>=|::|(?<=\w)<|[>(){}\[\], ]")
_CLOSERS = {"<": ">", "(": ")", "{": "}", "[": "]"}
_NOT_A_FUNCTION = re.compile(r"\b(?:decltype|__attribute__|operator)$")
_LAMBDA = re.compile(r"::(?:[{\[']lambda|\$_\d)")


@dataclass(frozen=True)
class FunctionName:
    """A function without its return type and its parameters."""

    scopes: tuple[str, ...]
    stem: str
    arguments: str
    """The template's, with their brackets. They may be cut short."""


def function_name(signature: str) -> FunctionName | None:
    """Take a signature apart. None for a name that is no C++ function, such as `aten::mul`."""
    text = _ANONYMOUS.sub("", signature)
    if not re.search(r"\S[(<]", text):
        return None
    scopes: list[str] = []
    start, end = 0, len(text)
    for piece in _outermost(text):
        before = text[start : piece.start()]
        if piece[0] == "::":
            scopes.append(_stem(before))
            start = piece.end()
        elif piece[0] == " " and not text.startswith("[", piece.end()):
            scopes, start = [], piece.end()
        elif piece[0] == "(" and before and _are_its_parameters(before, text[piece.start() :]):
            end = piece.start()
            break
    stem, bracket, arguments = text[start:end].partition("<")
    return FunctionName(tuple(scopes), stem, bracket + arguments) if stem else None


def first_type(arguments: str) -> str | None:
    """The bare name of a template's first argument, if that is a named type."""
    found = re.match(r"<(?:\w+::)*([A-Za-z_]\w*)", arguments)
    return found[1] if found else None


def lambda_owner(arguments: str) -> str | None:
    """The function that the first lambda among a template's arguments is written in."""
    if not (found := _LAMBDA.search(arguments)):
        return None
    before = arguments[: found.start()].removesuffix(" const")
    for opener in "(<":
        before = _without_last_list(before, opener)
    owner = re.search(r"\b\w+$", before)
    return owner[0] if owner else None


def _stem(name: str) -> str:
    return re.split("[(<]", name, maxsplit=1)[0]


def _outermost(text: str) -> Iterator[re.Match[str]]:
    """The punctuation that is outside all brackets, with the brackets that open there."""
    waiting: list[str] = []
    for piece in _PIECE.finditer(text):
        mark = piece[0]
        if not waiting:
            yield piece
        if waiting and mark == waiting[-1]:
            waiting.pop()
        elif mark in _CLOSERS and (mark != "<" or ")" not in waiting):
            # Within parentheses, expressions leave angle brackets unbalanced.
            waiting.append(_CLOSERS[mark])


def _are_its_parameters(name: str, rest: str) -> bool:
    """Whether the list that `rest` starts with ends the name, which may be nested in a function."""
    after = next((piece[0] for piece in _outermost(rest) if piece.start()), None)
    return after != "::" and not _NOT_A_FUNCTION.search(name)


def _without_last_list(text: str, opener: str) -> str:
    closer, depth = _CLOSERS[opener], 0
    if not text.endswith(closer):
        return text
    for index in reversed(range(len(text))):
        if text[index] == closer:
            depth += 1
        elif text[index] == opener:
            depth -= 1
        if depth == 0:
            return text[:index]
    return text
