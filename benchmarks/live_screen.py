"""What the live screen costs a slow connection: bytes sent, and the time to answer a key.

The app runs in a pseudo-terminal of 120x40, on a benchmark whose bar is too fine to be settled, so
that samples stream throughout. The key is `?`, timed until the list of keys has been sent.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from pseudoterminal import Pseudoterminal

from ktui import api
from ktui.demo.repository import create_demo
from ktui.loop.measure.devices import find_device
from ktui.model.progress import Stage
from ktui.project.config import Settings

WATCHED_S = 10
KEYS = 20


def answer_ms(terminal):
    start = time.perf_counter()
    terminal.send(b"?")
    terminal.read_until(b"show what the kernels printed")
    elapsed_ms = 1000 * (time.perf_counter() - start)
    terminal.send(b"q")
    # Not a multiple of the redraw period, so that keys fall at every point of it.
    terminal.read_for(0.73)
    return elapsed_ms


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "demo")
        kernel = create_demo(folder, find_device(folder, Settings()))
        run = api.bench(kernel, bar=1e-6, budget=120)
        environment = os.environ | {"COLORTERM": "truecolor"}
        with Pseudoterminal([sys.executable, "-m", "ktui"], folder, environment) as terminal:
            terminal.read_until(b"blocks")
            rate = terminal.read_for(WATCHED_S) / WATCHED_S
            answers = [answer_ms(terminal) for _ in range(KEYS)]
        assert run.poll().stage is Stage.MEASURING
        run.cancel()
        run.wait()
    print(f"sent {rate / 1000:.1f} KB/s")
    print(
        f"a key is answered in {statistics.median(answers):.0f} ms, at worst {max(answers):.0f} ms"
    )


if __name__ == "__main__":
    main()
