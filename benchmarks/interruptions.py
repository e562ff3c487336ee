"""Keeps and discards that are killed at random moments, or run out of disk.

Each trial starts from the stored project of the tests, decides in a process of its own, recovers as
the next start does, and fails unless the decision was made wholly or not at all, with nothing lost.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))

from interrupting import Trial, exit_code, wait_until
from stored_projects import unpack

from ktui.loop.edits.journal import RecoveryState, recover
from ktui.loop.edits.steps import journal_path
from ktui.model.memory import Outcome

PAGE = 4096


def writing_s(trial):
    """From the first write to the journal until it is gone. Before that, nothing is at stake."""
    folder, child = journal_path(trial.kernel).parent, trial.fork()
    wait_until(child, folder.exists)
    began = time.perf_counter()
    assert exit_code(child) == 0
    return time.perf_counter() - began


def verdict(trial):
    recovery = recover(trial.kernel, 60)
    assert recovery is None or recovery.state in (RecoveryState.FINISHED, RecoveryState.UNDONE), (
        recovery
    )
    made = trial.judge()
    return recovery.state.name.lower() if recovery else "already made" if made else "not begun"


def kills(folder, count, chance):
    outcomes, found = (Outcome.KEEP, Outcome.DISCARD), Counter()
    spans = {each: writing_s(Trial(unpack(folder / each), each)) for each in outcomes}
    while found.total() < count:
        outcome = outcomes[found.total() % 2]
        trial = Trial(unpack(folder / "project"), outcome)
        child = trial.fork()
        wait_until(child, journal_path(trial.kernel).parent.exists)
        deadline = time.perf_counter() + chance.uniform(0, 1.1 * spans[outcome])
        wait_until(child, lambda end=deadline: time.perf_counter() > end)
        chance.choice([os.kill, os.killpg])(child, signal.SIGKILL)
        if exit_code(child) == -signal.SIGKILL:
            if chance.random() < 0.5:
                trial.edit_by_hand()
            found[f"{outcome}: {verdict(trial)}"] += 1
        shutil.rmtree(trial.shop.root)
    return found


@contextmanager
def small_disk(folder):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def full_disks(folder):
    """Leave one more page free each time, until the decision goes through."""
    found = Counter()
    for outcome in (Outcome.KEEP, Outcome.DISCARD):
        for pages in range(200):
            trial = Trial(unpack(folder / "project"), outcome)
            (folder / "filler").write_bytes(bytes(shutil.disk_usage(folder).free - pages * PAGE))
            status = exit_code(trial.fork())
            assert status in (0, 2)
            recover(trial.kernel)
            (folder / "filler").unlink()
            result = verdict(trial)
            shutil.rmtree(trial.shop.root)
            if status == 0:
                break
            found[f"{outcome}: {result}"] += 1
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--full-disk", action="store_true", help="run it under `unshare -Urm`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, chance = Path(name).resolve(), random.Random(options.seed)
        if options.full_disk:
            with small_disk(folder):
                found = full_disks(folder)
        else:
            found = kills(folder, options.kills, chance)
    for result, count in sorted(found.items()):
        print(f"{count:4} {result}")
    print(f"{found.total():4} trials, and nothing lost")


if __name__ == "__main__":
    main()
