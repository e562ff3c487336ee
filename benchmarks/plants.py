"""Faults that can be planted in a Triton kernel, each within one statement."""

import ast
import copy
import re
from dataclasses import dataclass

KINDS = ("dropped mask", "off by one", "wrong stride", "missing term", "low-precision sum")
_BOUNDS = {"mask", "other", "boundary_check", "padding_option"}
_STRIDE = re.compile(r".*stride.*|[DHKNV]")
_GRADIENT = re.compile(r"(b_)?d[a-z]\w*|.*grad.*|X_block", re.IGNORECASE)
_ADDRESS = re.compile(r"stride|_ptr\b|\b(bos|boh|i_\w+)\b")
_LOOSER = {ast.Lt: ast.LtE, ast.GtE: ast.Gt, ast.LtE: ast.Lt}


@dataclass(frozen=True)
class Plant:
    """Puts `new` in the place of `node` in a file."""

    kind: str
    file: str
    node: ast.AST
    new: str

    def __str__(self):
        return f"{self.kind}, {self.file}:{self.node.lineno}: {ast.unparse(self.node)} → {self.new}"

    def applied_to(self, text):
        """Every other line keeps its number, so that other kernels need no compiling."""
        lines, node = text.encode().split(b"\n"), self.node
        head = lines[node.lineno - 1][: node.col_offset]
        tail = lines[node.end_lineno - 1][node.end_col_offset :]
        blanks = [b""] * (node.end_lineno - node.lineno)
        lines[node.lineno - 1 : node.end_lineno] = [head + self.new.encode() + tail, *blanks]
        return b"\n".join(lines).decode()


def plants_in(file, text, live_lines):
    """All that could be planted on these lines, which the compiler has kept."""
    found = []
    for node in ast.walk(ast.parse(text)):
        if getattr(node, "lineno", None) in live_lines:
            found += [Plant(kind, file, where, new) for kind, where, new in _changes(node)]
    return found


def _changes(node):
    called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    if called in ("tl.load", "tl.store") and any(each.arg in _BOUNDS for each in node.keywords):
        bare = copy.copy(node)
        bare.keywords = [each for each in node.keywords if each.arg not in _BOUNDS]
        yield "dropped mask", node, ast.unparse(bare)
    if called == "tl.arange":
        yield "off by one", node, f"({ast.unparse(node)} + 1)"
    if isinstance(node, ast.Compare) and type(node.ops[0]) in _LOOSER and len(node.ops) == 1:
        other = ast.Compare(node.left, [_LOOSER[type(node.ops[0])]()], node.comparators)
        yield "off by one", node, ast.unparse(other)
    is_product = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
    if is_product and isinstance(node.right, ast.Name) and _STRIDE.fullmatch(node.right.id):
        yield "wrong stride", node.right, f"({node.right.id} - 1)"
    if isinstance(node, (ast.Assign, ast.AugAssign)):
        target = node.target if isinstance(node, ast.AugAssign) else node.targets[0]
        is_address = _ADDRESS.search(ast.unparse(node.value))
        if _GRADIENT.fullmatch(ast.unparse(target)) and not is_address:
            yield from _without_a_term(node.value)
    if called == "tl.sum":
        rough = copy.copy(node)
        first = ast.parse(f"({ast.unparse(node.args[0])}).to(tl.bfloat16)", mode="eval").body
        rough.args = [first, *node.args[1:]]
        yield "low-precision sum", node, f"{ast.unparse(rough)}.to(tl.float32)"
    if isinstance(node, ast.AugAssign) and "tl.dot" in ast.unparse(node.value):
        total = f"{ast.unparse(node.target)} + {ast.unparse(node.value)}"
        rounded = f"{ast.unparse(node.target)} = ({total}).to(tl.bfloat16).to(tl.float32)"
        yield "low-precision sum", node, rounded


def _without_a_term(value):
    """Sums inside a call are left alone, as most of those are addresses."""
    if isinstance(value, ast.BinOp):
        if isinstance(value.op, (ast.Add, ast.Sub)):
            yield "missing term", value, f"({ast.unparse(value.left)})"
        yield from _without_a_term(value.left)
        yield from _without_a_term(value.right)
