"""How far apart the addresses of neighbouring threads lie, worked out from an index."""

import ast
import math
from contextlib import suppress

from ktui.source.anatomy.body import THREAD_ID
from ktui.source.anatomy.call_graph import CallGraph, loop_starts
from ktui.source.anatomy.syntax import Function

FAR = math.inf
"""A stride that is a multiple of a run-time size, such as a row's length."""
_DEPTH_LIMIT = 8


class _Unknown(Exception):
    pass


def lane_stride(program: CallGraph, function: Function, index: str) -> float | None:
    """In elements, from `threadIdx.x` to the next. None where the index is too involved to tell."""
    with suppress(_Unknown):
        *outer, last = (_stride(program, function, each, 0) for each in index.split("]["))
        return FAR if any(outer) else last
    return None


def _stride(program: CallGraph, function: Function, expression: str, depth: int) -> float:
    if not THREAD_ID.search(program.sources_of(function, expression)):
        return 0
    try:
        node = ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise _Unknown from None
    if isinstance(node, ast.Attribute) and expression.strip("() ").startswith("threadIdx."):
        return node.attr == "x"
    if isinstance(node, ast.Name) and depth < _DEPTH_LIMIT:
        meaning = program.meaning(function, node.id)
        starts = ((function, each) for each in loop_starts(function, node.id))
        if origin := meaning or next(starts, None):
            return _stride(program, *origin, depth + 1)
    if not isinstance(node, ast.BinOp):
        raise _Unknown
    texts = [ast.unparse(node.left), ast.unparse(node.right)]
    left, right = (_stride(program, function, each, depth) for each in texts)
    if isinstance(node.op, ast.Add | ast.Sub):
        return left + right
    if isinstance(node.op, ast.Mult) and not (left and right):
        factor = program.number(function, texts[bool(left)])
        return (left or right) and (left or right) * (FAR if factor is None else factor)
    if isinstance(node.op, ast.Mod | ast.BitAnd) and not right:
        return left
    if isinstance(node.op, ast.Div | ast.RShift) and not right and left <= 1:
        return 0
    raise _Unknown
