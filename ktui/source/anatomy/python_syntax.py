"""Python source, Triton's included, read with `ast`."""

import ast
import copy
import io
import re
import tokenize
import warnings
from collections.abc import Iterable, Iterator

from ktui.errors import InputError
from ktui.language import tr
from ktui.source.anatomy.syntax import (
    Access,
    CallExpression,
    Definition,
    Function,
    FunctionKind,
    Parameter,
    Range,
    Shape,
    SourceFile,
    Span,
    Statement,
    blank,
)

_LIBRARIES = {"torch", "tl", "triton", "F", "math", "nn", "np", "libdevice", "tldevice"}
_COMPILERS = {"load_inline", "RawKernel", "RawModule", "SourceModule", "_compile_kernel"}
_VIEWS = {"make_block_ptr", "advance", "make_tensor_descriptor", "multiple_of", "max_contiguous"}
_CASTS = {"to", "float", "half", "bfloat16", "cast"}
_SETTING = re.compile(r"""["'][\w.=:+-]*["']""")
_BRIEF_WIDTH = 76


def read_python(file: str, text: str) -> tuple[SourceFile, str]:
    """The module, and the CUDA that it compiles from strings, on the lines where they stand."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(
            tr("{path}:{line}: not valid Python: {cause}", path=file, line=line, cause=cause)
        ) from error
    dead = _drop_dead_code(tree)
    functions: list[Function] = []
    definitions: list[Definition] = []
    for node, owner in _top_level(tree.body):
        if isinstance(node, ast.FunctionDef):
            functions.append(_function(file, node, owner))
        elif isinstance(node, ast.ImportFrom):
            definitions += (
                Definition(each.asname, each.name, _span(file, node), (each.name,), True)
                for each in node.names
                if each.asname and each.asname != each.name
            )
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            value, mentions = ast.unparse(node.value), _mentions(node.value)
            definitions += (
                Definition(name, value, _span(file, node), mentions, True)
                for name in _targets(node)
            )
    module = SourceFile(file, _code(text, tree, dead), tuple(functions), tuple(definitions))
    return module, _inline_cuda(text, tree)


def _top_level(nodes: Iterable[ast.AST], owner: str = "") -> Iterator[tuple[ast.AST, str]]:
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            yield from _top_level(node.body, node.name)
        elif isinstance(node, ast.If | ast.Try | ast.With):
            if not (isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)):
                yield from _top_level(ast.iter_child_nodes(node), owner)
        else:
            yield node, owner


def _drop_dead_code(tree: ast.Module) -> set[int]:
    """Empty the branches that a literal rules out, and return their lines."""
    dead: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and isinstance(node.test, ast.Constant):
            arm = node.orelse if node.test.value else node.body
            dead.update(line for each in arm for line in _span("", each).lines)
            arm[:] = [ast.copy_location(ast.Pass(), node)]
    return dead


def _code(text: str, tree: ast.Module, dead: set[int]) -> str:
    settings = {
        each.value
        for node in ast.walk(tree)
        if isinstance(node, ast.keyword)
        for each in ast.walk(node.value)
        if isinstance(each, ast.Constant) and node.arg not in ("name", "help", "msg", "label")
    }
    lines = text.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        is_text = token.type == tokenize.STRING or "_MIDDLE" in tokenize.tok_name[token.type]
        is_setting = _SETTING.fullmatch(token.string) and token.string[1:-1] in settings
        if token.type == tokenize.COMMENT or (is_text and not is_setting):
            for row in range(token.start[0], token.end[0] + 1):
                line = lines[row - 1]
                start = token.start[1] if row == token.start[0] else 0
                end = token.end[1] if row == token.end[0] else len(line)
                lines[row - 1] = line[:start] + blank(line[start:end]) + line[end:]
    return "\n".join("" if row in dead else line for row, line in enumerate(lines, 1))


def _inline_cuda(text: str, tree: ast.Module) -> str:
    assigned = [each for each in ast.walk(tree) if isinstance(each, ast.Assign | ast.AugAssign)]
    pending: list[ast.AST] = [
        each
        for each in ast.walk(tree)
        if isinstance(each, ast.Call) and ast.unparse(each.func).split(".")[-1] in _COMPILERS
    ]
    source = text.split("\n")
    lines = [""] * len(source)
    seen: set[str] = set()
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and node.id not in seen:
            seen.add(node.id)
            pending += (each.value for each in assigned if node.id in _targets(each))
        elif isinstance(node, ast.Constant | ast.JoinedStr):
            literal = ast.get_source_segment(text, node) or ""
            if inner := re.fullmatch(r"(?s)(\w*)(\"\"\"|'''|\"|')(.*[{;].*)\2", literal):
                code = inner[3] if "r" in inner[1] else inner[3].replace("\\\\", "\\")
                if "f" in inner[1]:
                    code = re.sub(r"(?<!\{)\{(\w+)\}", r"\1", code)
                    code = code.replace("{{", "{").replace("}}", "}")
                for row, line in enumerate(code.split("\n"), node.lineno - 1):
                    lines[row] += line
        else:
            pending += ast.iter_child_nodes(node)
    return "\n".join(lines) if any(lines) else ""


def _span(file: str, first: ast.stmt | ast.expr, last: ast.stmt | ast.expr | None = None) -> Span:
    return Span(file, first.lineno, (last or first).end_lineno or first.lineno)


def _function(file: str, node: ast.FunctionDef, owner: str) -> Function:
    is_jit = any(re.search(r"\bjit\b", ast.unparse(each)) for each in node.decorator_list)
    positional = [*node.args.posonlyargs, *node.args.args]
    defaults = [*[None] * (len(positional) - len(node.args.defaults)), *node.args.defaults]
    arguments = zip(
        [*positional, *node.args.kwonlyargs], [*defaults, *node.args.kw_defaults], strict=True
    )
    parameters = tuple(
        Parameter(each.arg, _text(each.annotation), _text(default)) for each, default in arguments
    )
    own = {each.name for each in parameters} | {
        each.id
        for each in ast.walk(node)
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }
    own -= {name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names}
    first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
    header_end = max((each.end_lineno or 0 for each in positional), default=node.lineno)
    return Function(
        name=node.name,
        side=FunctionKind.KERNEL if is_jit else FunctionKind.HOST,
        is_python=True,
        span=Span(file, first, node.end_lineno or first),
        header=Span(file, first, header_end),
        parameters=parameters,
        templates=(),
        decorators=tuple(call for each in node.decorator_list for call in _calls(each)),
        body=_statements(file, node.body),
        mentions=_mentions(node, own),
        owner=owner,
    )


def _text(node: ast.AST | None) -> str:
    return ast.unparse(node) if node else ""


def _mentions(node: ast.AST, own: Iterable[str] = ()) -> tuple[str, ...]:
    """The names that `node` takes from outside. An attribute is marked by a leading dot."""
    named = [each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute)]
    found = [
        (each.lineno, each.id if isinstance(each, ast.Name) else f".{each.attr}")
        for each in named
        if (each.id not in own if isinstance(each, ast.Name) else _root(each) not in _LIBRARIES)
    ]
    return tuple(dict.fromkeys(name for _, name in sorted(found)))


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _targets(node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> tuple[str, ...]:
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    parts = [part for each in targets for part in getattr(each, "elts", [each])]
    return tuple(filter(None, map(_root, parts)))


def _statements(file: str, nodes: Iterable[ast.stmt]) -> tuple[Statement, ...]:
    return tuple(each for node in nodes for each in _statement(file, node))


def _statement(file: str, node: ast.stmt) -> Iterator[Statement]:
    if isinstance(node, ast.For | ast.While | ast.If):
        yield _compound(file, node)
    elif isinstance(node, ast.With | ast.Try):
        yield from _statements(file, node.body)
    elif isinstance(node, ast.FunctionDef):
        results = [each for each in ast.walk(node) if isinstance(each, ast.Return)]
        value = f"lambda _: {_text(results[-1].value) if results else None}"
        text = f"{node.name} = {value}"
        yield Statement(Shape.SIMPLE, text, text, _span(file, node), (node.name,), "=", value)
    elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.Return):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return
        text = ast.unparse(node)
        assigns = not isinstance(node, ast.Expr | ast.Return)
        operator = re.search(r"\S+=", text) if isinstance(node, ast.AugAssign) else None
        yield Statement(
            shape=Shape.RETURN if isinstance(node, ast.Return) else Shape.SIMPLE,
            text=text,
            brief=_brief(node),
            span=_span(file, node),
            targets=() if isinstance(node, ast.Expr | ast.Return) else _targets(node),
            operator=operator[0] if operator else "=" * assigns,
            value=_text(node.value),
            roots=_pointer_roots(node.value),
            calls=_calls(node),
            accesses=_accesses(node),
        )


def _compound(file: str, node: ast.For | ast.While | ast.If) -> Statement:
    head = node.iter if isinstance(node, ast.For) else node.test
    keyword = "if" if isinstance(node, ast.If) else "while"
    bounds = None
    if isinstance(node, ast.For):
        keyword = f"for {_text(node.target)} in"
        if isinstance(head, ast.Call) and _text(head.func).endswith("range") and head.args:
            given = [_text(each) for each in head.args]
            start, stop, step = (["0"] * (len(given) == 1) + given + ["1"])[:3]
            bounds = Range(_text(node.target), start, stop, step)
    return Statement(
        shape=Shape.BRANCH if isinstance(node, ast.If) else Shape.LOOP,
        text=f"{keyword} {_text(head)}",
        brief=f"{keyword} {_brief(head)}",
        span=_span(file, node, head),
        value=_text(head),
        calls=_calls(head),
        range=bounds,
        body=_statements(file, node.body),
        otherwise=_statements(file, node.orelse),
    )


def _calls(node: ast.AST) -> tuple[CallExpression, ...]:
    return tuple(
        CallExpression(
            name=_text(each.func.value if isinstance(each.func, ast.Subscript) else each.func),
            arguments=tuple(map(_text, each.args)),
            keywords={word.arg: _text(word.value) for word in each.keywords if word.arg},
            launch=(_text(each.func.slice),) if isinstance(each.func, ast.Subscript) else (),
        )
        for each in ast.walk(node)
        if isinstance(each, ast.Call)
    )


def _pointer_roots(node: ast.AST | None) -> tuple[str, ...]:
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return (*_pointer_roots(node.left), *_pointer_roots(node.right))
    if isinstance(node, ast.Subscript):
        return _pointer_roots(node.value)
    if isinstance(node, ast.Call):
        name = _text(node.func).split(".")[-1]
        if name in _VIEWS or re.search("desc|ptr", name):
            bases = [each.value for each in node.keywords if each.arg == "base"]
            receiver = [] if _root(node.func) in _LIBRARIES else [getattr(node.func, "value", None)]
            found = (*receiver, *node.args[:1], *bases)
            return tuple(root for each in found for root in _pointer_roots(each))
    return ()


def _memory_operation(node: ast.AST) -> tuple[str, ast.expr, list[ast.expr]] | None:
    """A Triton load, store or atomic as its verb, its pointer and the value that it writes."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args):
        return None
    verb = node.func.attr
    if verb not in ("load", "store") and not verb.startswith("atomic_"):
        return None
    is_free = _root(node.func) in _LIBRARIES
    return verb, node.args[0] if is_free else node.func.value, node.args[1:2] * (verb != "load")


def _accesses(node: ast.AST) -> tuple[Access, ...]:
    operations = filter(None, map(_memory_operation, ast.walk(node)))
    return tuple(
        Access(_pointer_roots(pointer), _text(pointer), verb != "load")
        for verb, pointer, _ in operations
    )


class _Abridger(ast.NodeTransformer):
    """Drops pointers' offsets, masks, casts, broadcasts and library prefixes."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if operation := _memory_operation(node):
            verb, pointer, values = operation
            base = ast.Name((*_pointer_roots(pointer), "...")[0])
            return ast.Call(ast.Name(verb), [base, *map(self.visit, values)], [])
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in _CASTS:
            return node.func.value
        node.keywords = [each for each in node.keywords if each.arg in ("dim", "axis")]
        if len(node.args) > 3:
            node.args[3:] = [ast.Constant(...)]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        is_triton = _root(node) in ("tl", "triton")
        return ast.Name(node.attr) if is_triton else self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        return node.value if re.fullmatch(r"\((None|:|, )+\)", _text(node.slice)) else node


def _brief(node: ast.stmt | ast.expr) -> str:
    short = _Abridger().visit(copy.deepcopy(node))
    # The deepest calls lose their arguments first, so that the outer operation stays readable.
    for call in reversed([each for each in ast.walk(short) if isinstance(each, ast.Call)]):
        if len(ast.unparse(short)) > _BRIEF_WIDTH and call.args:
            call.args = [ast.Constant(...)]
    return ast.unparse(short)
