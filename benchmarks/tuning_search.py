"""Searching 2,112 configs of a GEMM, against the best that racing all of them finds. Needs a GPU.

The searches come first, and the first of them has an empty cache. All winners are then measured
together, at length.
"""

import argparse
import json
import tempfile
from pathlib import Path

from tuning_subjects import GEMM, Caches, in_plain_triton, ktui, param_flags, project, start_spare

KNOBS = {
    "BM": (32, 64, 128, 256),
    "BN": (32, 64, 128, 256),
    "BK": (32, 64, 128),
    "GROUP": (1, 2, 4, 8),
    "num_warps": (2, 4, 8),
    "num_stages": (2, 3, 4, 5),
}
FLAGS = [*param_flags(KNOBS), "--where=BM * BN <= 8192 * num_warps"]
BEST_OF_ALL = 5


def race(root, *flags):
    result = ktui(root, "tune", GEMM.name, *FLAGS, *flags)
    assert result.get("verdict"), result.get("problem") or result
    tried = f"{len(result['variants'])} of {result['space']}"
    print(f"{tried} in {result['waited']:.1f} s: {result['winner']['params']}")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=5)
    parser.add_argument(
        "--table", type=Path, help="Keep the whole race here, or take it from here."
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        Caches(scratch)
        root = project(Path(scratch, "gemm"), f"{GEMM.name}.py:run")
        start_spare(root, GEMM.name)
        winners = [race(root)["winner"]["params"] for _ in range(arguments.searches)]
        if arguments.table and arguments.table.exists():
            whole = json.loads(arguments.table.read_text())
        else:
            whole = race(root, "--most=5000")
        if arguments.table:
            arguments.table.write_text(json.dumps(whole))
        best = [each["params"] for each in whole["variants"][:BEST_OF_ALL]]
        losses = in_plain_triton(root, GEMM, winners + best)["losses"]
    print("The searches' losses:", ", ".join(f"{each:.2%}" for each in losses[: len(winners)]))


if __name__ == "__main__":
    main()
