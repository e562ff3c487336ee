"""CUDA C++ source, CuTe's included, read with tree-sitter."""

import re
from collections.abc import Iterator
from dataclasses import replace

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from ktui.source.anatomy.preprocessor import live_code, parsable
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
    names_in,
    walk,
)

_LOOPS = {"for_statement", "for_range_loop", "while_statement", "do_statement"}
_TYPES = {"struct_specifier", "class_specifier", "union_specifier"}
_NAMED = {"preproc_def", "preproc_function_def", "alias_declaration"}
_DECLARATIONS = {"declaration", "field_declaration", "type_definition"}
_ELEMENTS = {"subscript_expression", "pointer_expression"}
_BINDING = re.compile(r'\.def\(\s*"(\w+)"\s*,\s*(?:&|torch::wrap_pybind_function\()?\s*([\w:]+)')
_BRIEF_WIDTH = 72
_INDEX_WIDTH = 12
_TEMPLATE_WIDTH = 28


def parse_cuda(code: str) -> Node:
    return Parser(Language(tree_sitter_cuda.language())).parse(code.encode()).root_node


def read_cuda(file: str, text: str) -> SourceFile:
    code = live_code(text)
    functions: list[Function] = []
    definitions = [
        Definition(name, target, Span(file, 0, -1), (target.split(":")[-1],), False)
        for name, target in _BINDING.findall(text)
        if name != target
    ]
    for node, owner in _top_level(parse_cuda(parsable(code))):
        if node.type == "function_definition":
            functions.append(_function(file, node, owner))
        else:
            definitions += _definitions(file, node)
    return SourceFile(file, code, code, tuple(functions), tuple(definitions))


def _top_level(parent: Node, owner: str = "") -> Iterator[tuple[Node, str]]:
    for node in parent.named_children:
        if node.type == "function_definition" or node.type in _NAMED:
            yield node, owner
        elif node.type in _TYPES:
            yield node, owner
            yield from _top_level(node, _field(node, "name"))
        else:
            if node.type in _DECLARATIONS:
                yield node, owner
            if node.type not in ("init_declarator", "function_declarator"):
                yield from _top_level(node, owner)


def _definitions(file: str, node: Node) -> Iterator[Definition]:
    span = _span(file, node)
    if node.type in _TYPES:
        members = (node.child_by_field_name("body") or node).named_children
        for member in (each for each in members if each.type == "field_declaration"):
            yield Definition(_field(node, "name"), "", _span(file, member), _words(member), False)
    elif node.type in _NAMED:
        value = _field(node, "value") or _field(node, "type")
        yield Definition(_field(node, "name"), value, span, _words(node), False)
    else:
        for each in node.children_by_field_name("declarator"):
            value = _field(each, "value") or _field(node, "default_value")
            if each.type != "function_declarator" and (value or node.type != "field_declaration"):
                yield Definition(_declared_name(each), value, span, _words(node), False)


def _text(node: Node | None) -> str:
    text = " ".join(node.text.decode().split()) if node and node.text else ""
    return re.sub(r"(?<=[(\[]) | (?=[)\],])", "", text)


def _field(node: Node, name: str) -> str:
    return _text(node.child_by_field_name(name))


def _words(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"\b[A-Za-z_]\w*", _text(node))))


def _span(file: str, first: Node, last: Node | None = None) -> Span:
    row, column = (last or first).end_point
    return Span(file, first.start_point[0] + 1, row + (column > 0))


def _descendants(node: Node) -> Iterator[Node]:
    """In source order, and not into a lambda, whose body is read as statements."""
    pending = [node]
    while pending:
        each = pending.pop()
        yield each
        if each.type != "lambda_expression":
            pending += reversed(each.named_children)


def _declared_name(node: Node) -> str:
    while inner := node.child_by_field_name("declarator"):
        node = inner
    return (names_in(_text(node).split("<")[0].split("::")[-1]) or ("",))[0]


def _parameters(parent: Node | None) -> tuple[Parameter, ...]:
    found = []
    for node in parent.named_children if parent else ():
        declaration, _, default = _text(node).partition("=")
        name = re.search(r"(\w+)\W*(?:\[.*)?$", declaration)
        if name and node.type != "comment":
            kind = declaration[: name.start(1)] + "*" * ("[" in declaration)
            found.append(Parameter(name[1], kind.strip(), default.strip()))
    return tuple(found)


def _function(file: str, node: Node, owner: str) -> Function:
    whole = node.parent if node.parent and node.parent.type == "template_declaration" else node
    body = node.child_by_field_name("body")
    head = _text(node).split("{")[0]
    outer = node.child_by_field_name("declarator") or node
    signature = next((x for x in _descendants(outer) if x.type == "function_declarator"), outer)
    side = FunctionKind.DEVICE if "__device__" in head else FunctionKind.HOST
    parameters = _parameters(signature.child_by_field_name("parameters"))
    statements = _statements(file, body)
    own = {each.name for each in parameters} | {x.target for x in walk(statements) if x.declared}
    return Function(
        name=_declared_name(signature),
        side=FunctionKind.KERNEL if re.search("__global__|CUTLASS_GLOBAL", head) else side,
        is_python=False,
        span=_span(file, whole),
        header=_span(file, whole, outer),
        parameters=parameters,
        templates=_parameters(whole.child_by_field_name("parameters")),
        decorators=(),
        body=statements,
        mentions=tuple(each for each in _words(whole) if each not in own),
        owner=owner,
    )


def _statements(file: str, node: Node | None) -> tuple[Statement, ...]:
    if node is None:
        return ()
    if node.type in _LOOPS or node.type == "if_statement":
        return (_compound(file, node),)
    if node.type in ("expression_statement", "return_statement", "declaration"):
        return tuple(_simple(file, node))
    if node.type == "alias_declaration":
        name, value, text = _field(node, "name"), _field(node, "type"), _text(node)
        return (Statement(Shape.SIMPLE, text, text, _span(file, node), (name,), "=", value),)
    return tuple(each for child in node.named_children for each in _statements(file, child))


def _compound(file: str, node: Node) -> Statement:
    body = node.child_by_field_name("body") or node.child_by_field_name("consequence")
    condition = node.child_by_field_name("condition") or node.child_by_field_name("right")
    test = _text(condition)
    if node.type in ("if_statement", "while_statement", "do_statement"):
        test = test[1:-1]
    keyword = "if" if node.type == "if_statement" else "while"
    text = f"{keyword} ({test})"
    brief = text if len(text) <= _BRIEF_WIDTH and ";" not in test else f"{keyword} (_)"
    bounds = None
    if node.type.startswith("for"):
        text = brief = _text(node).removesuffix(_text(body)).strip()
        start = re.search(r"(\w+) ?= ?([^;]+)", _field(node, "initializer"))
        limit = re.search(r"(\w+).*?(?:<=?|>=?|!=) ?(.+)", test)
        stride = re.search(r"([-+*/]|<<|>>)= ?([^,]+)", _field(node, "update"))
        if limit:
            step = f"{stride[1].strip('+')}{stride[2]}" if stride else "1"
            step = "-1" if "--" in _field(node, "update") else step
            bounds = Range((start or limit)[1], start[2] if start else "", limit[2], step)
        if len(text) > _BRIEF_WIDTH + 16:
            brief = f"for (; {test}; )"
    last = node.child_by_field_name("update") or condition
    return Statement(
        shape=Shape.BRANCH if node.type == "if_statement" else Shape.LOOP,
        text=text,
        brief=brief,
        span=_span(file, node, node.children[0] if node.type == "do_statement" else last),
        value=test,
        calls=_calls(condition) if condition else (),
        range=bounds,
        body=_statements(file, body),
        otherwise=_statements(file, node.child_by_field_name("alternative")),
    )


def _simple(file: str, node: Node) -> Iterator[Statement]:
    lambdas = [each for each in _descendants(node) if each.type == "lambda_expression"]
    declarators = node.children_by_field_name("declarator")
    if lambdas:
        name = _declared_name(declarators[0]) if declarators else ""
        body = _statements(file, lambdas[0].child_by_field_name("body"))
        span = _span(file, node, lambdas[0].children[0])
        yield Statement(Shape.BLOCK, name, name and f"auto {name} = [&]", span, body=body)
        return
    shape = Shape.RETURN if node.type == "return_statement" else Shape.SIMPLE
    plain = Statement(shape, _text(node), "", _span(file, node), calls=_calls(node))
    for declarator in declarators:
        yield _declaration(plain, node, declarator)
    if declarators or not node.named_children:
        return
    inner = node.named_children[0]
    left = inner.child_by_field_name("left") if inner.type == "assignment_expression" else None
    value = inner.child_by_field_name("right") if left else inner
    operator = _field(inner, "operator") if left else ""
    written = _roots(left)[:1] if left else ()
    lead = f"{_abridge(left)} {operator} " if left else "return " * (shape is Shape.RETURN)
    yield replace(
        plain,
        brief=_fit(lead, value),
        targets=written,
        operator=operator,
        value=_text(value),
        roots=_roots(value),
        accesses=(*_accesses(left, is_write=True), *_accesses(value, is_write=False)),
    )


def _declaration(plain: Statement, node: Node, declarator: Node) -> Statement:
    name = _declared_name(declarator)
    value = declarator.child_by_field_name("value") or declarator.child_by_field_name("parameters")
    shape = _text(declarator).split("=")[0]
    kind = _text(node).split(_text(node.children_by_field_name("declarator")[0]))[0]
    kind += "".join(re.findall(r"^[*&]", shape))
    extents = re.findall(r"\[([^\]]*)\]", shape) if re.match(r"\*? ?\w+ ?\[", shape) else []
    sizes = "".join(f"[{each}]" for each in extents)
    return replace(
        plain,
        brief=_fit(f"auto {name} = ", value) if value and not sizes else f"{kind}{name}{sizes};",
        targets=names_in(shape) if shape.startswith("[") else (name,),
        operator="=" if value else "",
        value=_text(value),
        roots=_roots(value),
        declared=kind.strip() or _field(node, "type"),
        extents=tuple(extents),
        accesses=_accesses(value, is_write=False),
    )


def _roots(node: Node | None) -> tuple[str, ...]:
    """The variables of an expression, without its functions and the types of its casts."""
    found = []
    for each in _descendants(node) if node else ():
        is_called = each.parent and each.parent.child_by_field_name("function") == each
        is_template = each.parent and each.parent.type == "template_function"
        if each.type == "identifier" and not is_called and not is_template:
            found.append(_text(each))
    return tuple(dict.fromkeys(found))


def _accesses(node: Node | None, is_write: bool) -> tuple[Access, ...]:
    """The elements that an expression reads. A write is to its outermost one."""
    found: list[Access] = []
    end = 0
    for each in _descendants(node) if node else ():
        is_subscript = each.type == "subscript_expression"
        is_element = is_subscript or (each.type in _ELEMENTS and _text(each).startswith("*"))
        roots = _roots(each)[:1] if is_element else ()
        if roots and not (found and each.start_byte < end and roots == found[-1].roots):
            index = re.search(r"\[((?:[^\[\]]|\]\[|\[[^\[\]]*\])*)\]", _text(each))
            found.append(Access(roots, index[1] if index else "?", is_write and not found))
            end = each.end_byte
    return tuple(found)


def _calls(node: Node) -> tuple[CallExpression, ...]:
    found = []
    for each in _descendants(node):
        if each.type == "gnu_asm_expression":
            found.append(CallExpression("asm", (_field(each, "assembly_code"), *_roots(each))))
        elif each.type == "call_expression" and (function := each.child_by_field_name("function")):
            lists = [x for x in _descendants(function) if x.type == "template_argument_list"]
            launch = [x for x in each.children if x.type == "kernel_call_syntax"]
            name = _text(function).removesuffix(_text(lists[0])) if lists else _text(function)
            call = CallExpression(
                name=name.replace("template ", ""),
                arguments=_parts(each.child_by_field_name("arguments")),
                templates=_parts(lists[0]) if lists else (),
                launch=_parts(launch[0]) if launch else (),
            )
            found.append(_as_launch(call))
    return tuple(found)


def _as_launch(call: CallExpression) -> CallExpression:
    """A launch through the runtime's or CUTLASS's functions, as if it had chevrons."""
    given = call.arguments
    if call.short_name == "launch_kernel_on_cluster" and given[1:]:
        return CallExpression(given[1], given[2:], launch=given[:1])
    if re.fullmatch(r"cudaLaunch(?:Cooperative)?Kernel", call.name) and given[2:]:
        return CallExpression(
            (*names_in(re.sub(r"\(.*?\*\)", "", given[0])), "")[0], launch=given[1:3]
        )
    return call


def _parts(node: Node | None) -> tuple[str, ...]:
    return tuple(map(_text, node.named_children)) if node else ()


def _fit(lead: str, value: Node | None) -> str:
    options = (f"{lead}{_abridge(value, depth)};" for depth in (3, 2, 1, 0))
    reads = " ".join(f"{name}[_]" for each in _accesses(value, False)[:1] for name in each.roots)
    return next((each for each in options if len(each) <= _BRIEF_WIDTH), f"{lead}{reads or '_'};")


def _abridge(node: Node | None, depth: int = 3) -> str:
    """The expression with `_` for long indices, and for arguments below `depth` calls."""
    if node is None or not node.children or node.type.endswith("literal"):
        return _text(node)
    if node.type == "gnu_asm_expression":
        opcodes = re.findall(r"\b[a-z]\w+(?:\.[\w:]+)+", _field(node, "assembly_code"))
        opcode = max(opcodes, key=len, default="")
        return f'asm("{".".join(opcode.split(".")[:4])}")'
    if node.type == "subscript_argument_list" and len(_text(node)) > _INDEX_WIDTH + 2:
        return "[_]"
    if node.type == "cast_expression":
        return _abridge(node.child_by_field_name("value"), depth)
    if node.type == "template_function":
        return _text(node) if len(_text(node)) <= _TEMPLATE_WIDTH else _field(node, "name")
    if _text(node).lstrip("*").startswith("reinterpret_cast") and node.type in _ELEMENTS:
        return f"{(*_roots(node), '_')[0]}[_]"
    if node.type == "argument_list":
        arguments = [_abridge(each, depth - 1) for each in node.named_children]
        shown = arguments if len(arguments) <= 4 else [*arguments[:3], "_"]
        return f"({', '.join(shown)})" if depth > 0 or not shown else "(_)"
    source, text, end = node.text or b"", "", node.start_byte
    for child in node.children:
        text += " " * bool(source[end - node.start_byte : child.start_byte - node.start_byte])
        text, end = text + _abridge(child, depth), child.end_byte
    return text
