"""Plays the demo in the app and saves a picture of each screen, as SVG.

    python scripts/screenshots.py FOLDER [--size 160x50] [--lang zh] [--only NAME]

Every run in a picture is measured while the script runs. The added profile and the Ascend table
are the tests' own.
"""

import argparse
import asyncio
import re
import sys
import tempfile
from contextlib import aclosing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))

from driving import driving
from test_ascend import STEP, table

from ktui.demo.repository import create_demo
from ktui.language import Language, set_language, tr
from ktui.loop.measure.devices import find_device
from ktui.project.config import Settings


async def try_edit(app, index):
    await app.opens("Picker", "t")
    await app.opens("HypothesisForm", *["j"] * index, "enter")


async def discard(app, reason):
    await app.press("tab")
    await app.type(reason)
    await app.press("tab")
    await app.type(tr("The cases or the device change"))
    await app.opens("HomeScreen", "ctrl+s")


async def lessons(app):
    await app.opens("ChoicesDialog", "L")
    yield "background"
    await app.opens("StudyScreen", "enter")
    await asyncio.sleep(0.3)
    yield "lessons"
    await app.press("n")
    yield "lesson"
    await app.opens("Picker", "f")
    await app.opens("StudyScreen", "j", "enter")
    await app.sees(tr("finished"))
    yield "summary"
    await app.opens("ExamScreen", "e")
    yield "exam"
    await app.press("a")
    if tr("Answer it in your own words, then press Enter.") in app.text:
        await app.press("enter")
    yield "answer"
    await app.opens("StudyScreen", "escape")


async def added_profile(app):
    await app.opens("EvidenceScreen", "v")
    await app.opens("AddProfileForm", "a")
    await app.type(str(Path(__file__).resolve().parents[1] / "tests/data/profiles/raw.csv"))
    await app.opens("EvidenceScreen", "ctrl+s")
    await app.sees("P2")
    yield "counters"


async def ascend(app, folder):
    path = folder.with_name("kernel_details.csv")
    path.write_text(table(STEP))
    await app.opens("PeaksForm", "A")
    yield "peaks"
    for answer in (str(path), "2", "0.1"):
        await app.type(answer)
        await app.press("tab")
    await app.opens("AscendScreen", "ctrl+s")
    await app.until(lambda: app.app.screen.report)
    yield "ascend"


async def doctor(app):
    await app.opens("DoctorScreen", "E")
    await app.until(lambda: not app.app.screen.why_not("examine"))
    yield "doctor"


async def scaffold(app, folder):
    await app.opens("SetupForm", "N")
    await app.opens("ScaffoldForm", "ctrl+n")
    yield "scaffolds"
    await app.opens("HomeScreen", "ctrl+s")
    source = folder / "gelu/kernel.py"
    source.write_text(source.read_text().replace(", mask=mask", "", 1))
    await app.finishes("c")
    yield "linted"
    await app.opens("Notice", "l")
    yield "lint"


async def tour(folder, size):
    """Yields the app at each screen, with a name for the picture."""
    kernel = create_demo(folder, find_device(folder, Settings()))
    async with driving(folder, size) as app:
        await app.until(lambda: app.app.workbench.device)
        yield "start", app
        await app.finishes()
        yield "evidence", app
        await app.opens("HomeScreen", "escape")
        await app.opens("EvidenceScreen", "P")
        yield "profile", app
        await app.press("r")
        yield "roofline", app
        await app.opens("HomeScreen", "escape")
        await app.opens("Picker", "t")
        yield "picker", app
        await app.opens("HypothesisForm", "enter")
        yield "hypothesis", app
        await app.opens("HomeScreen", "ctrl+s")
        yield "edited", app
        await app.finishes()
        yield "run", app
        await app.opens("DecisionForm", "d")
        yield "decision", app
        await app.opens("HomeScreen", "ctrl+s")
        for index, name in ((1, "nothing"), (2, "wrong")):
            await try_edit(app, index)
            await app.opens("HomeScreen", "ctrl+s")
            run = await app.finishes()
            yield name, app
            await app.opens("DecisionForm", "d")
            yield f"decision-{name}", app
            await discard(app, run.problem.fault.title if run.problem else run.verdict.word)
        await app.press("end")
        yield "home", app
        await try_edit(app, 3)
        yield "repeat", app
        await app.opens("HomeScreen", "escape")
        for name, screen, keys in (
            ("history", "HistoryScreen", ["r"]),
            ("documents", "DocumentsScreen", ["D"]),
            ("keys", "Notice", ["?"]),
            ("palette", "CommandPalette", ["ctrl+p"]),
            ("contract", "ContractForm", ["2", "enter"]),
            ("bottleneck", "BottleneckForm", ["3", "a"]),
            ("abandon", "DirectionForm", ["5", "a"]),
            ("setup", "SetupForm", ["N"]),
        ):
            await app.opens(screen, *keys)
            await asyncio.sleep(0.3)
            yield name, app
            await app.opens("HomeScreen", "escape")
        for detour in (lessons(app), added_profile(app), ascend(app, folder), doctor(app)):
            async for name in detour:
                yield name, app
            await app.opens("HomeScreen", "escape")
        source = kernel.root / kernel.file
        source.write_text(source.read_text().replace("torch.empty_like(x)", "torch.empty_like(y)"))
        await app.finishes("c")
        yield "error", app
        await app.opens("HomeScreen", "escape")
        async for name in scaffold(app, folder):
            yield name, app


def save(app, path):
    # Without its web fonts, the picture loads nothing from anywhere.
    path.write_text(re.sub(r"@font-face \{.*?\}", "", app.app.export_screenshot(), flags=re.S))


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", default="160x50")
    parser.add_argument("--lang", type=Language, default=Language.EN)
    parser.add_argument("--only", action="append", default=[], help="a picture; may repeat")
    options = parser.parse_args()
    set_language(options.lang)
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        size = tuple(map(int, options.size.split("x")))
        missing = set(options.only)
        async with aclosing(tour(Path(scratch, "demo"), size)) as stops:
            async for name, app in stops:
                if not options.only or name in missing:
                    save(app, options.folder / f"{name}.svg")
                missing.discard(name)
                if options.only and not missing:
                    break


if __name__ == "__main__":
    asyncio.run(main())
