"""The app's start with a long decision log, beside an empty one. Needs psutil.

The logs repeat a real discard and its abandoned direction. The sizes are opened in turns, in a
pseudo-terminal. Times are the CPU time of the app and its git commands, which other load on the
machine disturbs less than the clock.
"""

import argparse
import compileall
import re
import statistics
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from startup import opened

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))

from stored_projects import unpack

from ktui.loop.setup import template
from ktui.memory.ledger import BLANK, Ledger

SIZES = (0, 2_000, 20_000)


def project(folder, size):
    shop = unpack(folder)
    # Until a run has used it, this Python is not started, so no torch is imported meanwhile.
    shop.configure('python = "/bin/false"')
    path = shop.kernel.memory_path
    text, log = path.read_text(), template("memory.en.md")
    for heading, key in (("## Decision log\n", "D2"), ("shelved directions\n", "A1")):
        body = re.search(rf"### {key}-\w+:[^\n]*(\n\n(?:- .*\n)+)", text)[1]
        numbers = range(1, size + 1, 1 if key == "D2" else 2)
        body = re.sub(r"- (Checked by|Patch): .*\n", "", body)
        entries = (f"\n### {key[0]}{n}-abc: Idea number {n}{body}" for n in numbers)
        log = log.replace(heading, heading + "".join(entries))
    path.write_text(log)
    Ledger(path).path.write_text(BLANK)
    Ledger(path).record(shop.memory)
    return shop


def start(shop, size):
    """CPU seconds until the newest decision is drawn, and until the whole log and git are read."""
    with opened("ktui", shop.root, f"D{size}" if size else None) as (app, terminal, _):
        first = sum(app.cpu_times()[:4])
        terminal.read_until(b"next:")
        return first, sum(app.cpu_times()[:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    repeats = parser.parse_args().repeats
    for package in ("ktui", "ktui.screens"):
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        shops = {size: project(Path(folder, str(size)), size) for size in SIZES}
        rounds = [{size: start(shops[size], size) for size in SIZES} for _ in range(repeats)]
        for size in SIZES:
            first, whole = (statistics.median(each[size][n] for each in rounds) for n in (0, 1))
            ratio = first / statistics.median(each[0][0] for each in rounds)
            megabytes = shops[size].kernel.memory_path.stat().st_size / 1e6
            print(
                f"{size:6} decisions, {megabytes:4.1f} MB: "
                f"first frame {first:.2f} s ({ratio:.2f}x), all read {whole:.2f} s"
            )


if __name__ == "__main__":
    main()
