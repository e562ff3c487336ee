"""Walking a kernel once with symbolic values: both sides of each branch, one pass of each loop."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from ktui.source.lint.arguments import launches_of
from ktui.source.lint.operations import Operations
from ktui.source.lint.symbols import ARITHMETIC, ITEM_BYTES, Symbol
from ktui.source.lint.trace import Evaluation, Trace
from ktui.source.python_module import PythonModule, arguments, defaults, parameters

_INLINE_DEPTH = 8
_EVALUATION_LIMIT = 20_000
_Names = dict[str, Symbol]


def trace_of(module: PythonModule, function: ast.FunctionDef) -> Trace:
    """Trace a Triton function, with the helpers that it calls inlined."""
    trace = Trace(function, launches_of(module, function))
    _Tracer(module, trace).run()
    return trace


def _is_compile_time(value: Symbol) -> bool:
    if value.op in ARITHMETIC:
        return all(map(_is_compile_time, value.args))
    return value.op == "constexpr" or value.integer is not None


class _Tracer:
    def __init__(self, module: PythonModule, trace: Trace) -> None:
        self._module = module
        self._trace = trace
        self._ops = Operations()
        self._names: _Names = {}
        self._returned: list[Symbol] = []
        self._stack: list[object] = [trace.function]
        self._loops: list[Symbol] = []
        self._conditions: list[Symbol] = []
        self._assigned = ""

    def run(self) -> None:
        for each in parameters(self._trace.function):
            op = "constexpr" if self._module.is_constexpr(each.annotation) else "argument"
            value = self._ops.make(op, detail=each.arg)
            if (dtype := self._module.name(each.annotation)) in ITEM_BYTES:
                value = self._ops.make("to", value, self._ops.make("dtype", detail=dtype))
            self._names[each.arg] = value
        self._block(self._trace.function.body)

    def _record(self, value: Symbol, node: ast.expr | ast.stmt) -> Symbol:
        loops, conditions = tuple(self._loops), tuple(self._conditions)
        self._trace.evaluations.append(Evaluation(value, node, loops, conditions, self._assigned))
        return value

    def _block(self, statements: list[ast.stmt]) -> None:
        outer = len(self._conditions)
        for statement in statements:
            self._statement(statement)
        del self._conditions[outer:]

    def _statement(self, node: ast.stmt) -> None:
        self._assigned = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else ""
        match node:
            case ast.Assign(targets=targets, value=expression):
                value = self._value(expression)
                for target in targets:
                    if isinstance(target, ast.Name) and _is_compile_time(value):
                        value = self._ops.make("variable", value, detail=target.id)
                    self._assign(target, value)
            case ast.AnnAssign(target=target, value=ast.expr() as expression):
                self._assign(target, self._value(expression))
            case ast.AugAssign(target=target, op=op, value=expression):
                operands = self._value(target), self._value(expression)
                value = self._ops.make(type(op).__name__, *operands)
                self._assign(target, self._record(value, node))
            case ast.If():
                self._branch(node)
            case ast.For() | ast.While():
                self._loop(node)
            case ast.With(body=body):
                self._block(body)
            case ast.Return(value=ast.expr() as expression):
                self._returned.append(self._value(expression))
            case ast.Assert(test=test):
                self._record(self._ops.make("static_assert", self._value(test)), node)
            case ast.Expr(value=expression):
                self._value(expression)

    def _assign(self, target: ast.expr, value: Symbol) -> None:
        if isinstance(target, ast.Name):
            self._names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            for place, each in enumerate(target.elts):
                self._assign(each, self._item(value, place))

    def _item(self, value: Symbol, place: int) -> Symbol:
        if value.op == "tuple" and 0 <= place < len(value.args):
            return value.args[place]
        return self._ops.make("item", value, detail=place)

    def _branch(self, node: ast.If) -> None:
        condition = self._value(node.test)
        if condition.op == "constant":
            self._block(node.body if condition.detail else node.orelse)
            return
        before, outcomes = self._names, []
        self._conditions.append(condition)
        for body in (node.body, node.orelse):
            self._names = dict(before)
            self._block(body)
            if not (body and isinstance(body[-1], ast.Return)):
                outcomes.append(self._names)
        if len(outcomes) == 2:
            self._conditions.pop()  # After an early return, the condition governs the rest.
        self._names = self._merged(outcomes)

    def _merged(self, outcomes: list[_Names]) -> _Names:
        """The variables after a branch: each is one of the values that the arms left it with."""
        values: dict[str, list[Symbol]] = {}
        for outcome in outcomes:
            for name, value in outcome.items():
                values.setdefault(name, []).append(value)
        return {name: self._ops.either(*values[name]) for name in values}

    def _loop(self, node: ast.For | ast.While) -> None:
        make = self._ops.make
        start, stop, step = self._bounds(node)
        # The detail keeps apart two loops that have the same bounds.
        passes = make("pass", start, stop, step, detail=len(self._trace.evaluations))
        self._record(passes, node)
        assigned = [
            each.id
            for each in ast.walk(node)
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
        ]
        carried = {
            name: make("carried", self._names[name], passes, detail=name)
            for name in assigned
            if name in self._names
        }
        self._names |= carried
        if isinstance(node, ast.For):
            self._assign(node.target, make("Add", start, make("Mult", passes, step)))
        self._loops.append(passes)
        self._block(node.body)
        for name, value in carried.items():
            value.update = self._names.get(name)
            self._record(value, node)
        self._loops.pop()

    def _bounds(self, node: ast.For | ast.While) -> tuple[Symbol, Symbol, Symbol]:
        """Start, stop and step."""
        zero, one = self._ops.constant(0), self._ops.constant(1)
        match node:
            case (
                ast.For(iter=ast.Call(args=[stop]))
                | ast.While(test=ast.Compare(comparators=[stop]))
            ):
                return zero, self._value(stop), one
            case ast.For(iter=ast.Call(args=[start, stop])):
                return self._value(start), self._value(stop), one
            case ast.For(iter=ast.Call(args=[start, stop, step, *_])):
                return self._value(start), self._value(stop), self._value(step)
        return zero, self._ops.make("unknown", detail=node), one

    def _value(self, node: ast.expr) -> Symbol:
        make = self._ops.make
        match node:
            case ast.Constant(value=constant):
                return self._ops.constant(constant)
            case ast.Name(id=name) if name in self._names:
                return self._names[name]
            case ast.Attribute(value=owner, attr=name) if self._is_value(owner):
                return self._attribute(self._value(owner), name)
            case ast.Name() | ast.Attribute():
                return self._global(node)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return make("tuple", *map(self._value, items))
            case (
                ast.BinOp(left=left, op=op, right=right)
                | ast.Compare(left=left, ops=[op], comparators=[right])
            ):
                value = make(type(op).__name__, self._value(left), self._value(right))
                return self._record(value, node)
            case ast.UnaryOp(op=op, operand=operand):
                return make(type(op).__name__, self._value(operand))
            case ast.BoolOp(op=op, values=operands):
                return make(f"Bit{type(op).__name__}", *map(self._value, operands))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                self._conditions.append(self._value(test))
                value = self._ops.either(self._value(body), self._value(otherwise))
                self._conditions.pop()
                return value
            case ast.Subscript(value=owner, slice=subscript):
                tile, index = self._value(owner), self._value(subscript)
                if index.integer is not None:
                    return self._item(tile, index.integer)
                return make("index", tile, *(index.args if index.op == "tuple" else [index]))
            case ast.Slice():
                return make("slice")
            case ast.Call():
                return self._call(node)
        parts = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
        return make("unknown", *map(self._value, parts), detail=node)

    def _is_value(self, node: ast.expr) -> bool:
        """Whether a node is a value of the kernel's, as against a module such as tl.math."""
        while isinstance(node, ast.Attribute):
            node = node.value
        return not isinstance(node, ast.Name) or node.id in self._names

    def _attribute(self, owner: Symbol, name: str) -> Symbol:
        if name in ("element_ty", "value"):
            return owner
        if name in ("dtype", "type") and owner.dtype:
            return owner.dtype
        if name == "T":
            return self._ops.make("trans", owner)
        return self._ops.make("attribute", owner, detail=name)

    def _global(self, node: ast.Name | ast.Attribute) -> Symbol:
        if (name := self._module.name(node)) in ITEM_BYTES:
            return self._ops.make("dtype", detail=name)
        definition = self._module.constants.get(self._module.path(node))
        if definition is None or definition in self._stack:
            return self._ops.make("global", detail=self._module.path(node))
        with self._inside(definition, {}):
            return self._value(definition)

    @contextmanager
    def _inside(self, definition: object, names: _Names) -> Iterator[None]:
        """Evaluate in a helper or a global's definition, which sees only `names`."""
        outer = self._names, self._returned
        self._names, self._returned = names, []
        self._stack.append(definition)
        yield
        self._stack.pop()
        self._names, self._returned = outer

    def _call(self, node: ast.Call) -> Symbol:
        is_method = isinstance(node.func, ast.Attribute) and self._is_value(node.func.value)
        if not is_method and (helper := self._module.triton_function(node.func)):
            return self._inline(helper, node)
        name = self._module.name(node.func)
        positional = [self._value(each) for each in node.args]
        named = {each.arg or "": self._value(each.value) for each in node.keywords}
        if is_method and isinstance(node.func, ast.Attribute):
            positional.insert(0, self._value(node.func.value))
            if name in ("load", "store", "atomic_add") and _is_descriptor(positional):
                name = f"descriptor_{name}"
        elif not self._module.is_triton(node.func):
            return self._record(self._foreign(name, positional, named), node)
        return self._record(self._ops.call(name, positional, named), node)

    def _foreign(self, name: str, positional: list[Symbol], named: _Names) -> Symbol:
        """Python's own functions, and other libraries' stand-ins for Triton's."""
        if name in ("min", "max"):
            return self._ops.make(name, *positional)
        if name == "program_id":
            return self._ops.make(name, *positional, detail="of unknown width")
        if name in ("exp", "exp2", "log", "log2", "tanh", "cdiv", "abs"):
            return self._ops.call(name, positional, named)
        return self._ops.make("unknown", *positional, *named.values(), detail=name)

    def _inline(self, helper: ast.FunctionDef, call: ast.Call) -> Symbol:
        names = [each.arg for each in parameters(helper)]
        given = defaults(helper) | arguments(call, names)
        bound = {name: self._value(node) for name, node in given.items()}
        is_deep = (
            len(self._stack) > _INLINE_DEPTH or len(self._trace.evaluations) > _EVALUATION_LIMIT
        )
        if helper in self._stack or is_deep:
            return self._ops.make("unknown", *bound.values(), detail=helper.name)
        with self._inside(helper, bound):
            self._block(helper.body)
            return self._ops.either(*self._returned) if self._returned else self._ops.none


def _is_descriptor(operands: list[Symbol]) -> bool:
    """Whether a method's operands are a tensor descriptor's, which the hardware keeps in bounds."""
    return len(operands) < 2 or operands[1].op == "tuple"
