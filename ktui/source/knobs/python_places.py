"""The edits that give a Python expression, variable or call another value."""

import ast
import re
from functools import partial

from ktui.model.knobs import KnobValue
from ktui.source.knobs.places import OPTION_DEFAULTS, Splice, ValuePlace
from ktui.source.knobs.scopes import NameScope, ParsedFile

_COMMENT = re.compile(rb"#[^\r\n]*")
_REST_OF_LINE = re.compile(rb"[ \t]*(?:#[^\r\n]*)?(?=[\r\n])")


def bare(parsed: ParsedFile, node: ast.expr) -> ast.expr:
    """`64` of `tl.constexpr(64)`."""
    if isinstance(node, ast.Call) and len(node.args) == 1 and parsed.name(node.func) == "constexpr":
        return node.args[0]
    return node


def literal_of(node: ast.expr) -> KnobValue | None:
    """The value of a number, truth value or short string. `4 * 1024` counts."""
    match node:
        case ast.Constant(value=bool() | int() | float() as value):
            return value
        case ast.Constant(value=str() as text) if "\n" not in text:
            return text
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.BinOp(left=ast.Constant(value=int() as a), right=ast.Constant(value=int() as b)):
            if isinstance(node.op, ast.Mult):
                return a * b
            if isinstance(node.op, ast.Pow) and a == 2 and b < 64:
                return 1 << b
            if isinstance(node.op, ast.LShift) and b < 64:
                return a << b
            if isinstance(node.op, ast.FloorDiv) and b:
                return a // b
    return None


def replacing(parsed: ParsedFile, node: ast.expr, form: str = "%s") -> ValuePlace:
    """Replace an expression."""
    node = bare(parsed, node)
    today = parsed.text(node)
    if node.lineno != node.end_lineno:
        today = ast.unparse(node)
    splice = Splice(*parsed.span(node), form)
    return ValuePlace(parsed.file, node.lineno, splice, today, literal_of(node))


def reassigning(parsed: ParsedFile, name: str, statement: ast.stmt) -> ValuePlace:
    """Assign a name again, after a statement that sets it along with others."""
    end = parsed.span(statement)[1]
    indent = parsed.indent(statement.lineno)
    rest = _REST_OF_LINE.match(parsed.content, end)
    own_line = None
    if rest and statement.col_offset == len(indent):
        own_line = Splice(rest.end(), rest.end(), f"\n{indent}{name} = %s")
    inline = Splice(end, end, f"; {name} = %s")
    return ValuePlace(parsed.file, statement.lineno, inline, own_line=own_line)


def adding_keyword(scope: NameScope, call: ast.Call, name: str) -> ValuePlace:
    """Add a keyword to a call."""
    parsed = scope.parsed
    for each in reversed(call.keywords):
        if each.arg is None and _may_hold(scope, each.value, name):
            # Python refuses a keyword that is given twice.
            start, end = parsed.span(each.value)
            brackets = (Splice(start, start, "dict("), Splice(end, end, ")", closes=True))
            inline = Splice(end, end, f", {name}=%s")
            return ValuePlace(parsed.file, call.lineno, inline, brackets=brackets)
    left_out = partial(ValuePlace, parsed.file, call.lineno, literal=OPTION_DEFAULTS.get(name))
    closing = parsed.span(call)[1] - 1
    given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    if not given:
        return left_out(Splice(closing, closing, f"{name}=%s,"))
    last = max(given, key=parsed.span)
    end = parsed.span(last)[1]
    tail = _COMMENT.sub(lambda found: b" " * len(found[0]), parsed.content[end:closing]).rstrip()
    end += len(tail)
    if not tail.endswith(b","):
        return left_out(Splice(end, end, f", {name}=%s"))
    own_line = None
    if last.lineno > call.lineno and (rest := _REST_OF_LINE.match(parsed.content, end)):
        own_line = Splice(rest.end(), rest.end(), f"\n{parsed.indent(last.lineno)}{name}=%s,")
    inline = Splice(end, end, f" {name}=%s,")
    return left_out(inline, own_line=own_line)


def _may_hold(scope: NameScope, mapping: ast.expr, key: str) -> bool:
    """False only for a dictionary that the function writes out, and never gives this key."""
    if not isinstance(mapping, ast.Name) or mapping.id in scope.parameters:
        return True
    values = [value for value, _ in scope.assigned.get(mapping.id, ())]
    is_written_out = all(isinstance(each, ast.Dict) and all(each.keys) for each in values)
    if not (values and is_written_out and scope.function):
        return True
    mention = rf"""["']{key}["']|\b{mapping.id}(?:\.update\b|\s*\|=)"""
    return bool(re.search(mention, scope.parsed.text(scope.function)))
