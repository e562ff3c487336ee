"""How the commands' cost grows with a project, as ratios within one run of this script."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))

from long_logs import COMMANDS, KINDS, long_log
from many_kernels import git_calls, many_kernels

SIZES = (1_000, 10_000)
KERNELS = (40, 400)


def cpu_s(root, arguments):
    """The CPU time of one command, with that of its git commands."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-P", "-m", "ktui", *arguments]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def in_decisions(folder, kind):
    """Print each command's CPU time on a short and on a long log, and their ratio."""
    roots = [long_log(folder / f"{kind}-{size}", size, kind).root for size in SIZES]
    print(f"{SIZES[0]:,} against {SIZES[1]:,} {kind}")
    # Last, docgen once more: it now has its documents to update.
    for arguments in (*COMMANDS, COMMANDS[0]):
        few_s, many_s = (cpu_s(root, arguments) for root in roots)
        name = " ".join(arguments)
        print(f"  {name:22} {few_s:6.2f} s {many_s:6.2f} s {many_s / few_s:5.1f}x", flush=True)


def in_kernels(folder):
    """Print what `status` costs for few and for many kernels, each with an open hypothesis."""
    shops = [many_kernels(folder / f"kernels-{count}", count) for count in KERNELS]
    print(f"{KERNELS[0]} against {KERNELS[1]} kernels")
    few, many = (git_calls(shop, "status") for shop in shops)
    print(f"  {'calls of git':22} {few:8} {many:8} {many / few:5.1f}x")
    few_s, many_s = (cpu_s(shop.root, ["status"]) for shop in shops)
    print(f"  {'status':22} {few_s:6.2f} s {many_s:6.2f} s {many_s / few_s:5.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=[*KINDS, "kernels"], default=KINDS[0])
    kind = parser.parse_args().kind
    with tempfile.TemporaryDirectory() as folder:
        if kind == "kernels":
            in_kernels(Path(folder))
        else:
            in_decisions(Path(folder), kind)


if __name__ == "__main__":
    main()
