"""Random sequences of teamwork on real git, with decisions in their midst.

tests/support/teamwork.py has the moves, and the three properties that each sequence must keep.
"""

import argparse
import os
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))

from people import make_team
from teamwork import Sequence


def play(folder, length, seed):
    """The sequence's counts, and the story of its failure if it has one."""
    place = folder / str(seed)
    try:
        return Sequence(folder / "team", place, seed).play(length), None
    except Exception:
        return Counter(), f"Seed {seed}:\n{traceback.format_exc(-8)}"
    finally:
        shutil.rmtree(place)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--moves", type=int, default=30)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.sequences)
    totals, failures = Counter(), 0
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor() as pool:
        folder = Path(name).resolve()
        os.environ.update(
            GIT_CONFIG_GLOBAL=os.devnull, XDG_CACHE_HOME=f"{name}/cache", CUDA_VISIBLE_DEVICES=""
        )
        make_team(folder / "team")
        for counts, failure in pool.map(partial(play, folder, options.moves), seeds):
            totals += counts
            if failure:
                failures += 1
                print(failure, flush=True)
    for what, count in sorted(totals.items()):
        print(f"{count:7,} {what}")
    print(f"{len(seeds):7,} sequences, of which {failures} failed")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
