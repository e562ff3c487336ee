"""Python and C++ source in one shape, which is all that the rest of the package reads."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

_NAME = re.compile(r"(?<![\w.'])[A-Za-z_]\w*")


@dataclass(frozen=True, order=True)
class Span:
    """Lines of a file, counted from 1, both ends included."""

    file: str
    first: int
    last: int

    @property
    def lines(self) -> range:
        return range(self.first, self.last + 1)


@dataclass(frozen=True)
class CallExpression:
    name: str
    arguments: tuple[str, ...] = ()
    keywords: Mapping[str, str] = field(default_factory=dict)
    templates: tuple[str, ...] = ()
    launch: tuple[str, ...] = ()
    """What stands in `<<<...>>>`, or in the brackets of a Triton launch."""

    @property
    def short_name(self) -> str:
        return re.split(r"\.|::|->", self.name)[-1]


@dataclass(frozen=True)
class Access:
    """A subscript, a dereference, or a Triton load or store."""

    roots: tuple[str, ...]
    """The names that could be its pointer, likeliest first."""
    index: str
    is_write: bool


@dataclass(frozen=True)
class Range:
    variable: str
    start: str
    stop: str
    step: str


class Shape(Enum):
    SIMPLE = auto()
    LOOP = auto()
    BRANCH = auto()
    BLOCK = auto()
    RETURN = auto()


@dataclass(frozen=True, eq=False)
class Statement:
    """For a loop or a branch, `text`, `brief` and `span` are those of its header."""

    shape: Shape
    text: str
    brief: str
    """The statement without its index arithmetic, and still valid syntax."""
    span: Span
    targets: tuple[str, ...] = ()
    operator: str = ""
    value: str = ""
    roots: tuple[str, ...] = ()
    """The names that `value` could be a view of."""
    declared: str = ""
    extents: tuple[str, ...] = ()
    calls: tuple[CallExpression, ...] = ()
    accesses: tuple[Access, ...] = ()
    range: Range | None = None
    body: tuple["Statement", ...] = ()
    otherwise: tuple["Statement", ...] = ()

    @property
    def target(self) -> str:
        return self.targets[0] if self.targets else ""


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str = ""
    default: str = ""


class FunctionKind(Enum):
    HOST = auto()
    KERNEL = auto()
    DEVICE = auto()


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    side: FunctionKind
    is_python: bool
    span: Span
    header: Span
    parameters: tuple[Parameter, ...]
    templates: tuple[Parameter, ...]
    decorators: tuple[CallExpression, ...]
    body: tuple[Statement, ...]
    mentions: tuple[str, ...]
    owner: str = ""
    """The class that it is a method of."""
    aliases: tuple[str, ...] = ()
    """Other names that it is launched by, as after `kernel = triton.jit(function)`."""
    enclosing: Span | None = None
    """The function that it is defined in, outside which its name means nothing."""
    foreign_language: str = ""
    """Its language, if that is one that ktui does not read, such as CuTe DSL."""

    def is_visible_from(self, place: Span) -> bool:
        """Whether code at `place` can mean this function by its name."""
        if self.enclosing is None:
            return True
        return place.file == self.enclosing.file and place.last in self.enclosing.lines


@dataclass(frozen=True, eq=False)
class Definition:
    """A constant, a type or a macro outside any function."""

    name: str
    value: str
    span: Span
    mentions: tuple[str, ...]
    is_python: bool


@dataclass(frozen=True)
class SourceFile:
    file: str
    code: str
    """The text, line for line, with comments, prose strings and dead branches blanked."""
    customary_code: str
    """`code` with Triton's names spelt `tl.load` and so on, whatever the file calls them."""
    functions: tuple[Function, ...]
    definitions: tuple[Definition, ...]


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        yield from walk((*statement.body, *statement.otherwise))


def names_in(expression: str) -> tuple[str, ...]:
    """The variables of an expression in their order, without attributes."""
    return tuple(dict.fromkeys(_NAME.findall(expression)))


def split_arguments(text: str) -> list[str]:
    """`(a, f(b, c))` as `a` and `f(b, c)`."""
    parts, depth = [""], 0
    for character in text[1:-1] if re.fullmatch(r"[({].*[)}]", text) else text:
        depth += (character in "([{<") - (character in ")]}>")
        if depth < 0:
            return [text]
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [each.strip() for each in parts if each.strip()]


def blank(text: str) -> str:
    """Spaces in place of everything but line breaks, so that positions stay."""
    return re.sub(r"[^\n]", " ", text)
