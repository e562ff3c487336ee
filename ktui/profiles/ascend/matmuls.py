"""The work of the matmul family. No row says what is transposed, so the shapes must."""

import math
from dataclasses import dataclass, replace
from itertools import product, zip_longest

from ktui.profiles.ascend.tensors import Operator, Tensor, Work, mismatch

_Mnk = tuple[int, int, int]


@dataclass(frozen=True)
class _Matrix:
    """An operand's batch, and the sizes that its rows and columns may have under padding."""

    batch: tuple[int, ...]
    rows: range
    columns: range

    @classmethod
    def of(cls, tensor: Tensor) -> "_Matrix":
        if tensor.is_fractal:
            *batch, across, down, height, width = tensor.shape
            return cls(tuple(batch), _padded(down, height), _padded(across, width))
        *batch, rows, columns = tensor.shape if len(tensor.shape) > 1 else (1, *tensor.shape)
        return cls(tuple(batch), _exactly(rows), _exactly(columns))

    @property
    def transposed(self) -> "_Matrix":
        return _Matrix(self.batch, self.columns, self.rows)

    @property
    def either_way(self) -> tuple["_Matrix", "_Matrix"]:
        return self, self.transposed

    @property
    def stacked(self) -> "_Matrix":
        """With its batch as more rows."""
        if not self.batch:
            return self
        return _Matrix((), _exactly(math.prod(self.batch) * (self.rows.stop - 1)), self.columns)


def _exactly(size: int) -> range:
    return range(size, size + 1)


def _padded(tiles: int, tile: int) -> range:
    return range((tiles - 1) * tile + 1, tiles * tile + 1)


def _common(one: range, other: range) -> int:
    """The largest size that both allow, or 0."""
    size = min(one.stop, other.stop) - 1
    return size if size in one and size in other else 0


def _solve(a: _Matrix, b: _Matrix, result: _Matrix) -> _Mnk | None:
    """M, N and K, with each operand transposed or not as the result needs."""
    for left, right in product(a.either_way, b.either_way):
        m, n = _common(left.rows, result.rows), _common(right.columns, result.columns)
        k = _common(left.columns, right.rows)
        if m and n and k:
            return m, n, k
    return None


def _broadcasts(a: _Matrix, b: _Matrix, result: _Matrix) -> bool:
    pairs = list(zip_longest(reversed(a.batch), reversed(b.batch), fillvalue=1))
    agree = all(one == other or 1 in (one, other) for one, other in pairs)
    return agree and math.prod(max(pair) for pair in pairs) == math.prod(result.batch)


def _work(a: Tensor, b: Tensor, mnk: _Mnk, moved: int, batch: int = 1) -> Work:
    flops = 2 * batch * math.prod(mnk)
    return Work(flops=flops, bytes=moved, operand_bits=max(a.bits, b.bits), mnk=mnk)


def matmul(operator: Operator) -> Work:
    """The work of a plain, batched or quantised product. Later inputs are bias and scales."""
    a, b, result = operator.input(0), operator.input(1), operator.output
    left, right, whole = _Matrix.of(a), _Matrix.of(b), _Matrix.of(result)
    readings = [(left, whole), (left.stacked, whole.stacked)]
    if len(result.shape) == 1:
        readings.append((left, whole.transposed))
    for rows, out in readings:
        if _broadcasts(rows, right, out) and (mnk := _solve(rows, right, out)):
            return _work(a, b, mnk, operator.bytes, math.prod(out.batch))
    raise mismatch(a, b, result)


def transposed_batch_matmul(operator: Operator) -> Work:
    """The work of a product whose A is [B,M,K] or [M,B,K]. The output may have B folded into N."""
    a, b, result = operator.input(0), operator.input(1), operator.output
    right = _Matrix.of(b)
    batch = math.prod(right.batch)
    if len(a.shape) == 3 and batch in a.shape[:2] and a.elements:
        m, k = a.shape[0] * a.shape[1] // batch, a.shape[2]
        n, spare = divmod(result.elements, batch * m)
        if not spare and any(k in way.rows and n in way.columns for way in right.either_way):
            return _work(a, b, (m, n, k), operator.bytes, batch)
    raise mismatch(a, b, result)


def grouped_matmul(operator: Operator) -> Work:
    """The work of a grouped product, as if every row of x were in a group.

    The groups' sizes are data, and not in the shapes.
    """
    count = len(operator.outputs)
    if count < 2 or not all(len(each.shape) > 1 for each in operator.outputs):
        return _grouped(operator, _Matrix.of(operator.output))
    # Lists of tensors: first every x, then every weight.
    works = []
    for group, result in enumerate(operator.outputs):
        operands = operator.input(group), operator.input(count + group)
        works.append(matmul(Operator(operator.type, operands, (result,))))
    flops = sum(work.flops for work in works)
    return Work(flops=flops, bytes=operator.bytes, operand_bits=works[0].operand_bits)


def grouped_matmul_swiglu(operator: Operator) -> Work:
    """The work of a grouped product with SwiGLU, which halves its columns."""
    result = _Matrix.of(operator.output)
    return _grouped(operator, replace(result, columns=_exactly(2 * (result.columns.stop - 1))))


def _grouped(operator: Operator, result: _Matrix) -> Work:
    x, weight = operator.input(0), weight_of(operator)
    right = _Matrix.of(weight)
    mnk = _solve(_Matrix.of(x), right, result)
    if mnk is None:
        raise mismatch(x, weight, operator.output)
    experts = math.prod(right.batch) or 1
    # With fewer rows than experts, some experts' weights are never read.
    unread = weight.bytes * max(0, experts - mnk[0]) // experts
    return replace(_work(x, weight, mnk, operator.bytes - unread), is_ceiling=True)


def weight_of(operator: Operator) -> Tensor:
    """A product's weight. Some versions put x's scale and the group list before the weight."""
    for tensor in operator.inputs[1:]:
        if len(tensor.shape) > 1 and tensor.dtype not in ("INT64", "FLOAT8_E8M0"):
            # Weights that were tiled beforehand can be listed as ND.
            return replace(tensor, layout="FRACTAL_NZ") if len(tensor.shape) == 5 else tensor
    return operator.input(1)
