"""From a save to the verdict on the app's screen, in watch mode, beside do_bench. Needs a GPU.

Three softmax cases, and an edit that is a clear gain, so that each run has its confirming pass.
Every save changes a comment at the file's end, which leaves nothing to compile.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from ktui.screens.app import KtuiApp
from time_to_verdict import prepare, with_ktui, with_plain_script

EDITING_S, PATIENCE_S = 0.5, 15


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():
            await asyncio.sleep(0.002)


async def saves(kernel, count):
    """The seconds of each save: until its run had started, had its record, and was shown."""
    app, source, waits = KtuiApp(kernel.root), kernel.root / kernel.file, []
    text = source.read_text()
    async with app.run_test(size=(120, 36)) as pilot:
        await until(lambda: app.workbench.device)
        await pilot.press("w")
        for number in range(count):
            await until(lambda: app._steps.watch_mode.is_ready)
            await asyncio.sleep(EDITING_S)
            waits.append(await one_save(app, source, f"{text}# {number}\n"))
            print(f"{waits[-1][2]:.2f} s", file=sys.__stdout__)
        app.exit()
    return waits


async def one_save(app, source, text):
    before, start = app.screen, time.perf_counter()
    source.write_text(text)
    await until(lambda: app.screen is not before)
    screen, started = app.screen, time.perf_counter() - start
    await until((screen.handle.folder / "run.json").exists)
    recorded = time.perf_counter() - start
    await until(lambda: screen.progress and screen.progress.finished)
    run = screen.progress.run
    assert run.confirmed, run.reasons
    return started, recorded, time.perf_counter() - start, run.measuring_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as scratch:
        kernel = prepare(Path(scratch))
        # The first of each compiles the kernels, or loads the app's other screens.
        cold = [with_ktui(kernel)["finished"] for _ in range(4)][1:]
        waits = asyncio.run(saves(kernel, repeats + 1))[1:]
        plain = statistics.median([with_plain_script(scratch) for _ in range(4)][1:])
    started, recorded, shown, measuring = map(statistics.median, zip(*waits, strict=True))
    print(f"Started {started:.2f} s, recorded {recorded:.2f} s, measuring {measuring:.2f} s")
    print(f"Save to verdict {shown:.2f} s; outside watch mode {statistics.median(cold):.2f} s")
    print(f"Plain script {plain:.2f} s, ratio {shown / plain:.2f}")


if __name__ == "__main__":
    main()
