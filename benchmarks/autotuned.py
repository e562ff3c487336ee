"""An autotuned GEMM against itself plus a comment, and with other configs. Needs a GPU."""

import argparse
import shutil
import tempfile
from pathlib import Path

from command_line import compare, is_false, outcome

KERNELS = Path(__file__).with_name("kernels")
SPEC = "autotuned_gemm_spec.py"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=12, help="with a comment")
    parser.add_argument("--list-runs", type=int, default=4, help="with another list of configs")
    options = parser.parse_args()
    text = (KERNELS / "autotuned_gemm.py").read_text()
    # With one config fewer the two races differ, so each side must find its best by itself.
    shorter = text.replace("in TILES", "in TILES[:0:-1]")
    edits = {
        "a comment": (text + "# A comment.\n", options.runs),
        "another list": (shorter, options.list_runs),
    }
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(KERNELS / SPEC, scratch)
        Path(scratch, "before.py").write_text(text)
        for name, (edited, count) in edits.items():
            Path(scratch, "after.py").write_text(edited)
            runs = []
            for _ in range(count):
                runs.append(compare(scratch, "before.py:run", "after.py:run", SPEC, "--budget=1"))
                pins = [case["candidate_ran"]["pins"][0]["config"] for case in runs[-1]["cases"]]
                print(outcome(runs[-1]), *pins, sep="  |  ", flush=True)
            print(f"After {name}: {sum(map(is_false, runs))} faster or slower in {count} runs")


if __name__ == "__main__":
    main()
