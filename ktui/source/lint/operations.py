"""Triton's operations on symbolic values: their arguments, shapes and element types."""

from collections.abc import Mapping, Sequence

from ktui.source.lint.symbols import ARITHMETIC, TRANSPARENT, Symbol, broadcast, calculate

_REDUCTIONS = ("max", "min", "argmax", "argmin", "reduce", "xor_sum")
_SIGNATURES = {
    "load": ("pointer", "mask", "other", "boundary_check"),
    "store": ("pointer", "mask", "value", "boundary_check"),
    "atomic": ("pointer", "mask", "val"),
    "arange": ("start", "end"),
    "program_id": ("axis",),
    "zeros": ("shape", "dtype"),
    "full": ("shape", "value", "dtype"),
    "to": ("input", "dtype"),
    "dot": ("input", "other", "acc", "out_dtype"),
    "sum": ("input", "axis", "keep_dims", "dtype"),
    "where": ("condition", "x", "y"),
    "expand_dims": ("input", "axis"),
    "make_block_ptr": ("base", "shape", "strides", "offsets", "block_shape"),
    "advance": ("base", "offsets"),
    "make_tensor_descriptor": ("base", "shape", "strides", "block_shape"),
    **{f"reduce_{name}": ("input", "axis", "keep_dims") for name in _REDUCTIONS},
}
# Where Triton's order of positional arguments is not that of the signature above.
_POSITIONS = {
    "store": ("pointer", "value", "mask", "boundary_check"),
    "atomic": ("pointer", "val", "mask"),
    "dot": ("input", "other", "acc"),
    **{f"reduce_{name}": ("input", "axis") for name in _REDUCTIONS},
}
_SYNONYMS = {
    "cast": "to",
    "add": "Add",
    "sub": "Sub",
    "mul": "Mult",
    "minimum": "min",
    "maximum": "max",
    "logical_and": "BitAnd",
    "logical_or": "BitOr",
    "_experimental_make_tensor_descriptor": "make_tensor_descriptor",
    **dict.fromkeys(("fdiv", "div_rn", "div_rz", "fast_dividef"), "Div"),
    **dict.fromkeys(("exp2", "expf", "fast_expf"), "exp"),
    **dict.fromkeys(("log2", "logf", "fast_logf", "fast_log2f"), "log"),
    **{name: f"reduce_{name}" for name in _REDUCTIONS},
    **{f"atomic_{name}": "atomic" for name in ("add", "max", "min", "and", "or", "xor", "xchg")},
}
_ARITY = {"Add": 2, "Sub": 2, "Mult": 2, "Div": 2, "cdiv": 2, "exp": 1, "log": 1}


class Operations:
    """Makes values, and makes equal ones only once."""

    def __init__(self) -> None:
        self._made: dict[object, Symbol] = {}
        self.none = self.constant(None)

    def constant(self, detail: object) -> Symbol:
        """The symbol of a Python value."""
        return self.make("constant", detail=detail)

    def make(self, op: str, *args: Symbol, detail: object = None) -> Symbol:
        """The symbol of an operation, with its shape and type. Integer arithmetic is worked out."""
        if op in ARITHMETIC:
            number = calculate(op, (each.integer for each in args))
            if number is not None:
                return self.constant(number)
        key = (op, args, type(detail), detail)
        if key not in self._made:
            value = self._made[key] = Symbol(op, args, detail)
            value.shape = self._shape(value)
            value.dtype = self._dtype(value)
        return self._made[key]

    def call(self, name: str, positional: Sequence[Symbol], named: Mapping[str, Symbol]) -> Symbol:
        """A call of the Triton function `name`, with its arguments in the signature's order."""
        op = _SYNONYMS.get(name, name)
        if op == "constexpr" and positional:
            return positional[0]
        if op in _SIGNATURES:
            names = _POSITIONS.get(op, _SIGNATURES[op])
            given = {**dict(zip(names, positional, strict=False)), **named}
            return self.make(op, *(given.get(each, self.none) for each in _SIGNATURES[op]))
        args = (*positional, *named.values())
        if len(args) < _ARITY.get(op, 0):
            return self.make("unknown", *args, detail=name)
        if op in _ARITY:
            args = args[: _ARITY[op]]  # The rest are options, such as a rounding mode.
        return self.make(op, *args)

    def either(self, *values: Symbol) -> Symbol:
        """The symbol of one of several values. Tuples of one length are merged item by item."""
        distinct = tuple(dict.fromkeys(values))
        if len(distinct) == 1:
            return distinct[0]
        if all(each.op == "tuple" and len(each.args) == len(values[0].args) for each in distinct):
            columns = zip(*(each.args for each in distinct), strict=True)
            return self.make("tuple", *(self.either(*column) for column in columns))
        return self.make("either", *distinct)

    def _shape(self, value: Symbol) -> tuple[Symbol | None, ...]:
        match value.op, value.args:
            case "arange", (start, end):
                return (end if start.integer == 0 else self.make("Sub", end, start),)
            case (
                ("zeros" | "full", (shape, *_))
                | ("make_block_ptr" | "make_tensor_descriptor", (*_, shape))
                | ("reshape" | "view" | "broadcast_to", (_, Symbol(op="tuple") as shape, *_))
            ):
                return shape.args if shape.op == "tuple" else ()
            case "reshape" | "view" | "broadcast_to", (_, *extents):
                return tuple(extents)
            case "index", (tile, *subscripts):
                axes = iter(tile.shape)
                return tuple(None if each.is_none else next(axes, None) for each in subscripts)
            case "expand_dims", (tile, axis):
                place = (axis.integer or 0) % (len(tile.shape) + 1)
                return (*tile.shape[:place], None, *tile.shape[place:])
            case "trans", (tile, *_):
                return tile.shape[::-1]
            case "dot", (left, right, *_):
                return (*left.shape[:-1], *right.shape[-1:])
            case op, (tile, axis, keep, *_) if op == "sum" or op.startswith("reduce_"):
                if axis.integer is None or not tile.shape:
                    return ()
                place = axis.integer % len(tile.shape)
                kept = (None,) if keep.detail is True else ()
                return (*tile.shape[:place], *kept, *tile.shape[place + 1 :])
            case "tuple" | "unknown" | "attribute", _:
                return ()
        return broadcast(value.args)

    def _dtype(self, value: Symbol) -> Symbol | None:
        """A pointer's is that of its elements, for which the kernel's argument stands."""
        match value.op, value.args:
            case "program_id" | "arange", _ if value.detail is None:
                return self.make("dtype", detail="int32")
            case "argument", _:
                return value
            case "dot", (*_, dtype) if dtype.is_none:
                return self.make("dtype", detail="float32")
            case "to" | "zeros" | "full" | "dot" | "sum", (*_, dtype) if not dtype.is_none:
                return dtype
            case "Add" | "Sub" | "Mult" | "where" | "either", _:
                # A literal takes the type of the other operand.
                typed = (each for each in value.alternatives if each.op not in ("constant", "USub"))
                dtypes = {each.dtype for each in typed}
                return dtypes.pop() if len(dtypes) == 1 else None
            case "load" | "descriptor_load", (pointer, *_):
                return base_of(pointer)
            case op, (first, *_) if op in TRANSPARENT or op in ("carried", "zeros_like", "sum"):
                return first.dtype
        return None


def operand(call: Symbol, name: str) -> Symbol:
    """An argument of a call to Triton, by its name in `_SIGNATURES`, such as a load's mask."""
    return call.args[_SIGNATURES[call.op].index(name)]


def base_of(pointer: Symbol) -> Symbol | None:
    """The kernel's argument that a pointer is counted from. By custom it is written first."""
    while pointer.args and pointer.op != "load":
        pointer = pointer.args[0]
    return pointer if pointer.op == "argument" else None
