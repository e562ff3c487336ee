"""Tuning in the app, at 80x24: the form, the race's screen, and writing the winner."""

import re

from driving import driving
from threaded import runner_in_a_thread  # noqa: F401

from ktui import api

KERNEL = """\
UNROLL = 16
TILE = 4

def scale(x):
    assert TILE != 8, "[bold]too large"
    for _ in range(UNROLL * TILE):
        y = x * 2 + 1
    return y
"""


async def test_a_race_that_cannot_start_shows_the_cause_whole(project):
    project.write("kernel.py", "import a_package_with_a_long_name_that_is_missing\n" + KERNEL)
    api.tune(project.kernel).wait()
    async with driving(project.root, size=(80, 24)) as app:
        await app.opens("RaceScreen", "W")
        await app.sees("No module named 'a_package_with_a_long_name")


async def test_the_proposed_knobs_race_and_one_key_keeps_the_winner(project):
    project.write("kernel.py", KERNEL)
    project.commit()
    async with driving(project.root, size=(80, 24)) as app:
        await app.opens("TuneForm", "T")
        assert "4,8,16,32,64" in app.text and "25 variants" in app.text
        await app.press("tab", "tab", "tab")
        await app.type("UNROLL <= 16 and 1 < TILE < 16")
        await app.opens("RaceScreen", "ctrl+s")
        await app.until(lambda: app.app.screen.race and app.app.screen.race.finished)
        lines = app.text.splitlines()
        assert "faster against today's" in lines[1] and lines[4].split()[1:3] == ["2", "4"]
        assert "winner" in lines[4] and "9 variants" in app.text and "3 failed" in app.text
        across, down = re.findall(r"(\w+) → (\w+) ↓", app.text)[0]
        assert {across, down} == {"UNROLL", "TILE"} and "★" in app.text
        await app.press("m", "end")
        assert f"{down} → {across} ↓" in app.text and "[bold]too large" in app.text
        await app.opens("Picker", "a")
        assert "+UNROLL = 4" in app.text
        await app.opens("HomeScreen", "enter")
        await app.opens("RaceScreen", "W")
    assert project.read("kernel.py") == KERNEL.replace("= 16", "= 4").replace("E = 4", "E = 2")
    assert len(project.memory.decisions) == 1
