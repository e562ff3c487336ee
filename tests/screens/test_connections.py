"""The app over a real SSH connection that dies, and on terminals of every kind."""

import os
import re
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest
from budgets import PATIENT_S, set_budget
from driving import driving
from hypothesis import given
from hypothesis import strategies as st
from ktui.screens.thinning import thinned
from projects import BRIEF, FAST, until
from rich.console import Console
from rich.style import Style
from rich.text import Text
from servers import require, ssh_server
from terminals import Terminal
from threaded import runner_in_a_thread  # noqa: F401

from ktui.loop.measure import starting
from ktui.loop.remember.notes import set_contract
from ktui.runs.following import Follower

KTUI = [sys.executable, "-P", "-m", "ktui"]
HELD = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)\n"


@pytest.fixture(scope="module")
def over_ssh():
    with ssh_server() as command:
        yield command


def apps_in(folder):
    found = psutil.process_iter(["cmdline", "cwd"])
    return [p for p in found if p.info["cmdline"] == KTUI and p.info["cwd"] == str(folder)]


def kill_client(terminal):
    os.kill(terminal.pid, signal.SIGKILL)
    terminal.close()


@pytest.mark.parametrize("way", ["plain", "ignoring SIGHUP", "in tmux"])
def test_a_killed_client_loses_neither_a_draft_nor_a_run(project, over_ssh, tmp_path, way):
    far_socket = tempfile.mktemp(prefix="far-", dir=os.environ["XDG_RUNTIME_DIR"])
    far_tmux = ["tmux", "-u", "-f", "/dev/null", "-S", far_socket]
    command = {
        "plain": KTUI,
        "ignoring SIGHUP": ["env", "--ignore-signal=HUP", *KTUI],
        "in tmux": [*far_tmux, "new-session", "-A", "-s", "ktui", *KTUI],
    }[way]
    project.write("kernel.py", HELD + FAST)
    set_budget(project, PATIENT_S)
    try:
        with Terminal(tmp_path, over_ssh(project.root, command)) as first:
            first.keys(then="benchmark for evidence")
            first.keys("b", then="Loading")
            first.keys("h", then="Checklist")
            first.keys("合并 [both] passes", "Tab", "12.5", then="12.5% reaches")
            kill_client(first)
        until(lambda: len(apps_in(project.root)) == (way == "in tmux"))
        with Terminal(tmp_path, over_ssh(project.root, command)) as second:
            second.keys(then="12.5% reaches")
            assert "合并 [both] passes" in second.text
            second.keys("Escape", then="✓ pass" if project.write("go", "") else "")
            second.keys(then="faster")
            assert "ABBA" in second.text or "BAAB" in second.text
        assert len(project.state.folders) == 1
    finally:
        project.write("go", "")
        subprocess.run([*far_tmux, "kill-server"], capture_output=True)


@pytest.mark.recorded
async def test_each_kind_of_form_comes_back_until_it_is_saved_or_cancelled(project):
    project.attempt(FAST)
    async with driving(project.root) as app:
        await app.opens("DecisionForm", "d")
        await app.press("right", "tab")
        await app.type("too clever")
        await app.press("tab")
        await app.type("never")
    async with driving(project.root) as app:
        await app.sees("too clever")
        await app.opens("HomeScreen", "ctrl+s")
        await app.opens("DirectionForm", "5", "enter")
        await app.type(" again")
    assert project.memory.decisions[0].outcome == "discard"
    async with driving(project.root) as app:
        await app.sees("never again")
        await app.opens("HomeScreen", "escape")
        await app.opens("ContractForm", "2", "enter")
        await app.type("rows are [padded]")
    set_contract(project.kernel, "A colleague's words", project.memory.contract)
    async with driving(project.root) as app:
        await app.sees("An unsaved draft")
        assert "rows are [padded]" in app.text
        await app.opens("ContractForm", "escape")
        assert "A colleague's words" in app.text and "padded" not in app.text
        assert app.app.workbench.drafts.latest() is None


@pytest.mark.runner_process
def test_another_terminal_lists_watches_and_cancels(project):
    project.write("kernel.py", HELD + FAST)
    first = starting.start_bench(project.kernel)
    with Terminal(project.root, [*KTUI, "watch"]) as watcher:
        watcher.keys(then=f"{first.id}  Loading")
        pid = watcher.pid
        watcher.run("send-keys", "C-c")
        until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")
    (listed,) = project.json("runs")["runs"]
    assert (listed["id"], listed["stage"], listed["status"]) == (first.id, "loading", None)
    assert project.json("cancel", "scale", "r1") == {
        "id": first.id,
        "cancelled": True,
        "status": "INVALID",
    }
    assert "already finished" in project.json("cancel", status=1)["error"]
    assert "no run R7" in project.json("watch", "R7", status=2)["error"]
    project.write("go", "")
    second = project.json("bench", "--all", "--detach", f"--budget={PATIENT_S}")["runs"][0]["id"]
    assert project.json("watch", second)["verdict"] == "faster"


@pytest.fixture(scope="module")
def locales(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locales")
    for charset in ("GBK", "ISO-8859-1"):
        build = [require("localedef"), "-c", "-i", "POSIX", "-f", charset, folder / charset]
        subprocess.run(build, capture_output=True)
        assert (folder / charset / "LC_CTYPE").exists(), "the locales package is needed"
    return folder


@pytest.mark.recorded
@pytest.mark.parametrize(
    ("variables", "typed", "palette"),
    [
        (["NO_COLOR=1", "LC_ALL=GBK"], "融合".encode("gbk"), {16, *range(231, 256)}),
        (["TERM=xterm", "COLORTERM=", "LC_ALL=ISO-8859-1"], "größer".encode("latin-1"), set()),
    ],
    ids=["no colour in GBK", "16 colours in Latin-1"],
)
def test_a_poor_terminal_gets_what_it_can_show(
    project, locales, tmp_path, variables, typed, palette
):
    project.write("kernel.py", FAST)
    Follower(starting.start_bench(project.kernel)).wait()
    sent = tmp_path / "sent"
    with Terminal(project.root, ["env", f"LOCPATH={locales}", *variables, *KTUI]) as terminal:
        terminal.run("pipe-pane", f"cat > {sent}")
        terminal.keys(then="1 edited")
        terminal.keys("r", "Enter", then="v pass")
        until(lambda: "#" in terminal.text)
        assert "+- Speed-up -" in terminal.text and "?" not in terminal.text.replace("? keys", "")
        for columns, rows in ((2, 2), (30, 5), (200, 60), (80, 24)):
            terminal.run("resize-window", "-x", str(columns), "-y", str(rows))
        terminal.keys("Escape", "Escape", then="Current state")
        terminal.keys("1", "Enter", then="Save")
        terminal.run("send-keys", "-H", *(f"{byte:x}" for byte in typed))
        until(lambda: typed in sent.read_bytes())
        terminal.run("send-keys", "C-s")
        until(lambda: project.memory.next_step in ("融合", "größer"))
    output = sent.read_bytes()
    assert not re.search(rb"[\[;][34]8;2;", output)
    assert {int(each) for each in re.findall(rb"[34]8;5;(\d+)", output)} <= palette


async def test_no_size_ends_the_app(project):
    project.attempt(FAST, options=BRIEF)
    Follower(starting.start_profile(project.kernel)).wait()
    async with driving(project.root, (80, 24)) as app:
        for keys in ([], ["r"], ["r", "enter"], ["v"], ["d"], ["h"], ["2", "enter"], ["?"], ["N"]):
            await app.press(*keys)
            screen = app.screen
            for size in ((1, 1), (4, 12), (80, 24)):
                await app.resize(*size)
            assert app.screen == screen and app.text.strip()
            await app.opens("HomeScreen", "escape", "escape")


COLOURS = st.sampled_from([None, "red", "bright_blue", "color(38)", "#010226", "#304805"])
STYLES = st.builds(Style, color=COLOURS, bgcolor=COLOURS, bold=st.booleans(), reverse=st.booleans())


def picture(output):
    """Each character with how it looks. A plain space has no colour of its own."""
    text, console = Text.from_ansi(output + "end"), Console()
    styles = (text.get_style_at_offset(console, at) for at in range(len(text)))

    def shade(colour):
        return None if colour is None or colour.is_default else colour

    return [
        (each, s.bold, s.reverse, shade(s.bgcolor), (each != " " or s.reverse) and shade(s.color))
        for each, s in zip(text.plain, styles, strict=True)
    ]


@given(st.lists(st.tuples(STYLES, st.text("a 字", min_size=1, max_size=2)), max_size=8))
def test_thinned_output_draws_the_same_picture(pieces):
    output = "".join(style.render(text) for style, text in pieces)
    assert picture(thinned(output)) == picture(output)


def test_thinned_output_states_a_colour_once():
    red = Style(color="#ff0000", bgcolor="#000000")
    output = red.render("a") + "\x1b[2;1H" + Style(bgcolor="#000000").render(" ") + red.render("b")
    assert thinned(output) == "\x1b[38;2;255;0;0;48;2;0;0;0ma\x1b[2;1H b\x1b[0m"


def test_bash_completes_commands_and_kernels(project, tmp_path):
    program = tmp_path / "ktui"
    program.write_text(f'#!/bin/sh\nexec {" ".join(KTUI)} "$@"\n')
    program.chmod(0o755)
    shell = ["env", f"PATH={tmp_path}:{os.environ['PATH']}", "PS1=ready ", "bash", "--norc"]
    with Terminal(project.root, shell) as terminal:
        terminal.keys('eval "$(ktui completion bash)"; echo done$?', "Enter", then="done0")
        terminal.keys(
            "ktui deci", "Tab", "s", "Tab", "dis", "Tab", then="ktui decide scale discard"
        )
