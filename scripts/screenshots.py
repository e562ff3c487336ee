"""Plays the demo in the app, and saves the manual's pictures of its screens as SVG.

    python scripts/screenshots.py [FOLDER] [--size 132x38] [--lang zh] [--only NAME]

FOLDER is docs/images by default. Every run in a picture is measured while the script runs, on the
GPU if there is one. The race needs a GPU, and is left out without one. The Ascend table is made up.
The code screen shows a profile that was recorded on an H100.
"""

import argparse
import asyncio
import html
import os
import re
import socket
import sys
import tempfile
from contextlib import aclosing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests/support"), str(ROOT / "benchmarks")]

import sampled  # noqa: E402
from driving import driving  # noqa: E402
from tuning_subjects import GEMM, ktui, project  # noqa: E402

from ktui.demo.repository import create_demo  # noqa: E402
from ktui.language import Language, set_language, tr  # noqa: E402
from ktui.loop.measure.devices import find_device  # noqa: E402
from ktui.project.config import Settings  # noqa: E402

ASCEND_COLUMNS = (
    "Name,Type,Accelerator Core,Duration(us),Input Shapes,Input Data Types,Input Formats,"
    "Output Shapes,Output Data Types,Output Formats,aic_mac_ratio"
)
# Name, M, K, N, duration in us, MAC ratio.
ASCEND_MATMULS = (
    ("qkv_proj", 4096, 4096, 12288, 1890, 0.91),
    ("o_proj", 4096, 4096, 4096, 705, 0.88),
    ("gate_up_proj", 4096, 4096, 22016, 4480, 0.86),
    ("down_proj", 4096, 11008, 4096, 1520, 0.93),
    ("lm_head", 4096, 4096, 32000, 5230, 0.9),
    ("router", 4096, 4096, 64, 96, 0.42),
)
ASCEND_TFLOPS = "313"
ASCEND_TB_PER_S = "1.2"
# Some screens are filled by a thread after they open.
SETTLE_S = 1
NO_CHANGE, WRONG, REPEAT = 1, 2, 3  # The demo's ready edits, after the one that is kept.


def ascend_table():
    lines = [ASCEND_COLUMNS]
    for name, rows, depth, columns, duration_us, mac_ratio in ASCEND_MATMULS:
        inputs = f'"""{rows},{depth};{depth},{columns}""",DT_BF16;DT_BF16,ND;ND'
        output = f'"""{rows},{columns}""",DT_BF16,ND'
        lines.append(f"{name},MatMulV2,AI_CORE,{duration_us},{inputs},{output},{mac_ratio}")
    return "\n".join(lines) + "\n"


async def choose_edit(app, index):
    await app.opens("Picker", "t")
    await app.opens("HypothesisForm", *["j"] * index, "enter")


async def measure_edit(app, index):
    await choose_edit(app, index)
    await app.opens("HomeScreen", "ctrl+s")
    return await app.finishes()


async def discard(app, reason):
    await app.opens("DecisionForm", "d")
    await app.press("tab")
    await app.type(reason)
    await app.press("tab")
    await app.type(tr("The cases or the device change"))
    await app.opens("HomeScreen", "ctrl+s")


async def loop(app):
    await app.finishes()
    await app.opens("HomeScreen", "escape")
    await app.opens("EvidenceScreen", "P")
    yield "evidence"
    await app.opens("HomeScreen", "escape")
    await choose_edit(app, 0)
    yield "hypothesis"
    await app.opens("HomeScreen", "ctrl+s")
    await app.finishes()
    yield "run"
    await app.opens("DecisionForm", "d")
    yield "decision"
    await app.opens("HomeScreen", "ctrl+s")
    unchanged = await measure_edit(app, NO_CHANGE)
    await discard(app, unchanged.verdict.word)
    wrong = await measure_edit(app, WRONG)
    yield "gate"
    await discard(app, wrong.problem.fault.title)
    await app.press("end")
    yield "home"
    await choose_edit(app, REPEAT)
    yield "repeat"
    await app.opens("HomeScreen", "escape")


async def records(app):
    for name, screen, key in (
        ("history", "HistoryScreen", "r"),
        ("documents", "DocumentsScreen", "D"),
        ("setup", "SetupForm", "N"),
    ):
        await app.opens(screen, key)
        yield name
        await app.opens("HomeScreen", "escape")


async def lessons(app):
    await app.opens("ChoicesDialog", "L")
    await app.opens("StudyScreen", "enter")
    yield "lessons"
    await app.opens("HomeScreen", "escape")


async def ascend(app, folder):
    path = folder / "kernel_details.csv"
    path.write_text(ascend_table())
    await app.opens("PeaksForm", "A")
    for answer in (str(path), ASCEND_TFLOPS, ASCEND_TB_PER_S):
        await app.type(answer)
        await app.press("tab")
    await app.opens("AscendScreen", "ctrl+s")
    await app.until(lambda: app.app.screen.report)
    yield "ascend"
    await app.opens("HomeScreen", "escape")


async def doctor(app):
    await app.opens("DoctorScreen", "E")
    await app.until(lambda: not app.app.screen.why_not("examine"))
    yield "doctor"


async def race(folder, size):
    project(folder, f"{GEMM.name}.py:run")
    ktui(folder, "tune", GEMM.name, *GEMM.flags)
    async with driving(folder, size) as app:
        await app.opens("RaceScreen", "W")
        await asyncio.sleep(SETTLE_S)
        yield "race", app


async def code(folder, size):
    folder.mkdir()
    sampled.unpack(folder)
    async with driving(folder, size, "triton-uncoalesced") as app:
        await app.opens("CodeScreen", "i")
        await asyncio.sleep(SETTLE_S)
        yield "code", app


async def tour(folder, size):
    """Yield the app at each screen, with a name for the picture."""
    async with aclosing(code(folder.with_name("planted"), size)) as stops:
        async for stop in stops:
            yield stop
    device = find_device(folder, Settings())
    if device.on_gpu:
        async with aclosing(race(folder.with_name("gemm"), size)) as stops:
            async for stop in stops:
                yield stop
    create_demo(folder, device)
    async with driving(folder, size) as app:
        await app.until(lambda: app.app.workbench.device)
        for part in (loop(app), records(app), lessons(app), ascend(app, folder), doctor(app)):
            async for name in part:
                app.app.clear_notifications()
                await asyncio.sleep(SETTLE_S)
                yield name, app


def picture(app, scratch):
    """The screen as SVG that loads no web font, and names nothing of this machine's."""
    aliases = {sys.prefix: ".venv", str(ROOT): "ktui", scratch: "~", str(Path.home()): "~"}
    aliases[socket.gethostname()] = "host"

    def rename(found):
        opening, text = found.groups()
        original = html.unescape(text)
        renamed = original
        for private, alias in aliases.items():
            renamed = re.sub(rf"(?<!\w){re.escape(private)}(?!\w)", alias, renamed)
        if renamed == original:
            return found.group()
        # The element is stretched to its old width, so it must keep its number of characters.
        return opening + html.escape(renamed.ljust(len(original), "\N{NO-BREAK SPACE}"))

    svg = re.sub(r"@font-face \{.*?\}", "", app.app.export_screenshot(), flags=re.S)
    # Some renderers would drop the spaces that a piece of text starts with.
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return re.sub(r"(<text[^>]*>)([^<]*)", rename, svg)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=ROOT / "docs/images")
    parser.add_argument("--size", default="132x38", help="columns and rows")
    parser.add_argument("--lang", type=Language, default=Language.EN)
    parser.add_argument("--only", action="append", default=[], help="a picture; may repeat")
    options = parser.parse_args()
    set_language(options.lang)
    # The app picks its theme by what the terminal can show.
    os.environ.update(TERM="xterm-256color", COLORTERM="truecolor")
    os.environ.pop("NO_COLOR", None)
    options.folder.mkdir(parents=True, exist_ok=True)
    size = tuple(map(int, options.size.split("x")))
    missing = set(options.only)
    with tempfile.TemporaryDirectory() as scratch:
        async with aclosing(tour(Path(scratch, "ktui-demo"), size)) as stops:
            async for name, app in stops:
                if not options.only or name in missing:
                    path = options.folder / f"{name}.svg"
                    path.write_text(picture(app, scratch), encoding="utf-8")
                missing.discard(name)
                if options.only and not missing:
                    break


if __name__ == "__main__":
    asyncio.run(main())
