"""The precise reference takes large inputs in pieces, where the operator allows it."""

import pytest
from gating import cautions_of, check, fault_of, spec
from threaded import runner_in_a_thread  # noqa: F401

from ktui.model.gate import Fault

ROWS = 64
# Each is the inputs, the reference, and whether it treats each row alone.
OPERATORS = {
    "softmax with a shared gain": ("randn(64, 96), randn(96)", "(x * y).softmax(-1)", True),
    "batch norm": (
        "randn(64, 96), randn(96)",
        "F.batch_norm(x, None, None, y, training=True)",
        False,
    ),
    "a running sum over the rows": ("randn(64, 96), randn(96)", "(x * y).cumsum(0)", False),
    "a square product": ("randn(64, 64), randn(64, 64)", "x @ y", False),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_only_rows_that_stand_alone_are_taken_apart_and_the_verdict_holds(
    project, device, tmp_path, name
):
    inputs, result, is_separable = OPERATORS[name]
    seen = tmp_path / "rows"
    extra = f"""
        import ktui.worker.gate.pieces
        ktui.worker.gate.pieces.PIECE_BYTES = 16 << 10

        def noting(x):
            if x.dtype is torch.float64:
                with open({str(seen)!r}, "a") as file:
                    print(len(x), file=file)
    """
    source = spec(inputs, f"noting(x) or {result}", extra, arguments="x, y")
    assert cautions_of(check(project, f"def run(x, y): return {result}", source)) == []
    most_rows = max(map(int, seen.read_text().split()))
    assert (most_rows < ROWS) is is_separable

    wrong = f"def run(x, y):\n    z = {result}\n    z[-1, 5] += 0.1\n    return z"
    run = check(project, wrong, source)
    assert fault_of(run) is Fault.MISMATCH
    assert [each.index for each in run.problem.errors.first] == [(ROWS - 1, 5)]
