"""Conditions on a variant's knobs, such as `BM * BN <= 32768`. They are parsed, and never run."""

import ast
import operator
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.knobs import KnobValue

_Term = Callable[[Mapping[str, KnobValue]], Any]

_LONGEST = 400
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max}


class Constraint:
    """A condition in Python's syntax: arithmetic, comparisons, `and`, `or`, `not`, min and max."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.names: set[str] = set()
        """The knobs that it speaks of."""
        if len(text) > _LONGEST:
            raise InputError(tr("A constraint has at most {count} characters.", count=_LONGEST))
        try:
            tree = ast.parse(unicodedata.normalize("NFKC", text).strip(), mode="eval")
        except (SyntaxError, ValueError):
            raise self._unreadable(text) from None
        self._holds = self._term(tree.body)

    def holds(self, params: Mapping[str, KnobValue]) -> bool:
        """Whether a variant meets it. One for which it divides by zero does not."""
        try:
            return bool(self._holds(params))
        except (ArithmeticError, KeyError):
            return False
        except TypeError:
            message = tr("{text!r} calculates with a value that is no number.", text=self.text)
            raise InputError(message) from None

    def _unreadable(self, part: str) -> InputError:
        return InputError(
            tr(
                "A constraint cannot have {part!r}. It takes knobs, numbers, + - * / // %, "
                "comparisons, and, or, not, min and max.",
                part=part,
            )
        )

    def _term(self, node: ast.expr) -> _Term:
        match node:
            case ast.Constant(int() | float() | str() as value):
                return lambda _: value
            case ast.Name() | ast.Attribute() if _is_dotted(node):
                name = ast.unparse(node)
                self.names.add(name)
                return lambda params: params[name]
            case ast.UnaryOp(ast.Not() | ast.USub() as sign, operand):
                term = self._term(operand)
                return lambda params: _signed(sign, term(params))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                terms = [self._term(left), self._term(right)]
                return lambda params: _ARITHMETIC[type(sign)](*_numbers(terms, params))
            case ast.BoolOp(sign, operands):
                terms = list(map(self._term, operands))
                joined = all if isinstance(sign, ast.And) else any
                return lambda params: joined(term(params) for term in terms)
            case ast.Compare(left, signs, others) if set(map(type, signs)) <= _COMPARISONS.keys():
                terms = list(map(self._term, [left, *others]))
                return lambda params: _compare(signs, [term(params) for term in terms])
            case ast.Call(ast.Name(name), [_, _, *_] as operands, []) if name in _FUNCTIONS:
                terms = list(map(self._term, operands))
                return lambda params: _FUNCTIONS[name](*_numbers(terms, params))
        raise self._unreadable(ast.unparse(node))


def _is_dotted(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)


def _signed(sign: ast.AST, value: Any) -> Any:
    return not value if isinstance(sign, ast.Not) else -value


def _numbers(terms: list[_Term], params: Mapping[str, KnobValue]) -> list[float]:
    values = [term(params) for term in terms]
    if any(isinstance(value, str) for value in values):
        raise TypeError  # Python would repeat the text.
    return values


def _compare(signs: list[ast.cmpop], values: list[Any]) -> bool:
    pairs = zip(signs, values, values[1:], strict=False)
    return all(_COMPARISONS[type(sign)](left, right) for sign, left, right in pairs)
