"""C++ as a list of words, and the brackets among them."""

import re
from collections.abc import Iterator, Sequence

_C_TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | R"(?P<fence>\w*)\(.*?\)(?P=fence)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | \.?\d(?:[eEpP][-+]|[\w.'])* | \w+
    | <<< | >>> | <<= | >>= | << | >> | -> | :: | \+\+ | -- | && | \|\| | [-+*/%&|^!=<>]= | \S | \n
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")
_LOOSEST_FIRST = (
    (",", ";", "return", "(", ")", "[", "]", "{", "}"),
    (*ASSIGNMENTS, "?", ":"),
    ("||",),
    ("&&",),
    ("|",),
    ("^",),
    ("&",),
    ("==", "!="),
    ("<", ">", "<=", ">="),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
)
_BINDING = {word: level for level, words in enumerate(_LOOSEST_FIRST) for word in words}
_UNARY = len(_LOOSEST_FIRST)
_ATOM = _UNARY + 1


def c_words(text: str) -> list[str]:
    """Split source into tokens, without comments. A preprocessor line is one token."""
    words: list[str] = []
    directive: list[str] = []
    for match in _C_TOKEN.finditer(text.replace("\\\n", "") + "\n"):
        word = match[0]
        if word.startswith(("//", "/*")):
            continue
        if word == "\n":
            if directive:
                words.append(" ".join(directive))
            directive = []
        elif directive or word == "#":
            directive.append(word)
        else:
            words.append(word)
    return words


def end_of(words: Sequence[str], start: int) -> int:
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


def outermost(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The words outside brackets. An opening bracket stands for all that it holds."""
    at = 0
    while at < len(words):
        yield at, words[at]
        at = end_of(words, at) + 1


def without_redundant_brackets(words: list[str]) -> list[str]:
    """Drop the round brackets that change nothing, as in `a + (b * c)`."""
    words = [";", *words, ";"]
    for start in reversed([at for at, word in enumerate(words) if word == "("]):
        end = end_of(words, start)
        if _only_groups(words, start, end) and _binds_tighter_inside(words, start, end):
            del words[end], words[start]
    return words[1:-1]


def _only_groups(words: list[str], start: int, end: int) -> bool:
    """Whether brackets stand between operators, as those of a call or a cast do not."""
    left, right = words[start - 1], words[end + 1]
    if left not in _BINDING or right not in _BINDING:
        return False
    follows_template = left == ">" and "<" in words[:start]
    is_call = left in (")", "]") or follows_template or end == start + 1
    is_cast = words[end - 1] in ("*", "&") or right == "("
    return not is_call and not is_cast


def _binds_tighter_inside(words: list[str], start: int, end: int) -> bool:
    left, right = words[start - 1], words[end + 1]
    inside = _loosest(words[start + 1 : end])
    to_left = _BINDING[left] if _is_binary(words, start - 1) else _UNARY
    to_right = _ATOM if right == "[" else _BINDING[right]
    # Of equal operators, the left one is applied first.
    return inside > to_left and inside >= to_right


def _is_binary(words: Sequence[str], at: int) -> bool:
    if words[at] not in ("+", "-", "*", "&"):
        return True
    # These are unary unless an operand ends before them.
    return at > 0 and (words[at - 1] not in _BINDING or words[at - 1] in (")", "]"))


def _loosest(words: list[str]) -> int:
    """How tightly the weakest operator outside brackets binds."""
    levels = [_ATOM]
    for at, word in outermost(words):
        if word in _BINDING and word not in _CLOSERS:
            levels.append(_BINDING[word] if _is_binary(words, at) else _UNARY)
        elif at == 0 and word in ("(", "!", "~", "++", "--"):
            levels.append(_UNARY)
    return min(levels)
