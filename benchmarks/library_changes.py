"""Which files a decision touches in two public libraries, with every file edited. Needs a GPU.

    python benchmarks/library_changes.py wheels

The wheels are those of libraries.py. Each operator gets a hypothesis. Then every file that it loads
gets a comment, as if the whole package were being worked on. The change is benchmarked, discarded,
brought back by an undo, and kept.
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from libraries import stem, unpack
from library_operators import OPERATORS

from ktui import api
from ktui.project.reach import Reach
from ktui.project.trees import WorkingTree


def git(root, *arguments):
    done = subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, text=True)
    return done.stdout.split()


def decide(root, name):
    """Return how many files the operator loads, and how many of them a decision touches."""
    entry = f"{stem(name)}.py"
    kernel = api.init(stem(name), entry=f"{entry}:run", spec=f"{stem(name)}_long.py", folder=root)
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--message", "Set up")
    evidence = api.bench(kernel, budget=1).wait()
    assert evidence.speedup, evidence.reasons
    api.propose(kernel, "Add comments", evidence=evidence.id, expect=3)
    loaded = {path for path in evidence.candidate.files if path.endswith(".py")}
    original = {path: (root / path).read_bytes() for path in loaded}
    edited = {path: text + b"\n# A comment.\n" for path, text in original.items()}
    for path, text in edited.items():
        (root / path).write_bytes(text)

    run = api.bench(kernel, budget=1).wait()
    differing = {path for path in loaded if run.baseline.files[path] != run.candidate.files[path]}
    dropped = api.decide(kernel, "discard", reason="A test", reconsider_if="Never")
    own = {each.path for each in dropped.files}
    assert own == differing == {p for p in loaded if (root / p).read_bytes() == original[p]}
    assert own >= {OPERATORS[name].file, *run.called_files}
    api.undo(kernel)
    assert all((root / path).read_bytes() == edited[path] for path in loaded)
    api.decide(kernel, "keep", reason="A test")
    committed = git(root, "show", "--name-only", "--format=")
    assert own == {path for path in committed if path.endswith(".py")}
    git(root, "checkout", "--quiet", "--", ".")

    by_names = Reach(WorkingTree(root), entry)
    by_names.add(entry, "run")
    missed = own - by_names.files
    print(
        f"{name:22}{len(loaded):4} loaded {len(own):3} own  {run.verdict}",
        *sorted(missed),
        flush=True,
    )
    return len(loaded), len(own), len(missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="the folder with both wheels")
    parser.add_argument("--only", action="append", choices=OPERATORS, metavar="OPERATOR")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        unpack(options.wheels, root)
        git(root, "config", "user.name", "benchmark")
        git(root, "config", "user.email", "benchmark@example.invalid")
        loaded, own, missed = zip(
            *(decide(root, name) for name in options.only or OPERATORS), strict=True
        )
    for label, counts in (("Loaded", loaded), ("In the change", own)):
        print(f"{label}: {min(counts)} to {max(counts)}, median {statistics.median(counts):g}")
    print(f"Operators with a file in the change that no name leads to: {sum(map(bool, missed))}")


if __name__ == "__main__":
    main()
