"""The evidence screen, by keys, over real git and the CPU worker."""

import profilers
from driving import driving
from profilers import SAMPLES, Tools
from threaded import runner_in_a_thread  # noqa: F401

from ktui.loop.evidence.profiles import add_profile


async def test_keys_go_from_collecting_to_a_hypothesis_that_cites_the_profile(project):
    async with driving(project.root) as app:
        await app.opens("EvidenceScreen", "P")
        await app.sees("One call runs 16 operators")
        await app.press("enter")
        await app.sees("It is bottleneck B1")
        await app.opens("HypothesisForm", "h")
        await app.type("Make fewer passes")
        await app.press("tab")
        await app.type("50")
        await app.opens("HomeScreen", "ctrl+s")
    (record,), (bottleneck,) = project.state.profiles, project.memory.bottlenecks
    hypothesis = project.memory.hypothesis
    assert (hypothesis.evidence, hypothesis.bottleneck) == ((record.id,), bottleneck.id)


async def test_a_small_terminal_adds_sorts_and_compares(project, tmp_path):
    bracketed = tmp_path / "[b]raw.csv"
    bracketed.write_text((SAMPLES / "raw.csv").read_text().replace("transpose_naive", "t[/red]"))
    add_profile(project.kernel, SAMPLES / "details.csv")
    async with driving(project.root, (80, 24)) as app:
        await app.opens("EvidenceScreen", "v")
        await app.opens("AddProfileForm", "a")
        await app.type(str(bracketed) + "x")
        await app.press("enter")
        await app.until(lambda: "No such file" in str(app.app.screen.query_one("#refusal").content))
        await app.opens("EvidenceScreen", "backspace", "enter")
        await app.sees("t[/red]: Uncoalesced global access")
        assert "77.8%" in app.text and "Coalesced access" in app.text
        await app.press("shift+tab", "s", "s", "S")
        await app.sees("time ▲")
        assert app.text.index("transpose_tiled<1>") < app.text.index("transpose_tiled<0>")
        await app.opens("Notice", "c")
        assert "P1 → P2" in app.text and "did not move" in app.text
        await app.opens("EvidenceScreen", "escape")
        await app.opens("PeaksForm", "A")


async def test_long_names_differ_in_a_small_terminals_table_and_findings(project, tmp_path):
    start = "update_all_the_cached_tendencies_of_every_column_in_the_model_"
    text = (SAMPLES / "raw.csv").read_text().replace("transpose_naive", f"{start}L992")
    (tmp_path / "raw.csv").write_text(text.replace("transpose_tiled<0>", f"{start}L1013"))
    add_profile(project.kernel, tmp_path / "raw.csv")
    async with driving(project.root, (80, 24)) as app:
        await app.opens("EvidenceScreen", "v")
        await app.sees("[L992] Uncoalesced global access")
        assert "[L1013] Shared-memory bank conflicts" in app.text


async def test_sudo_asks_on_the_terminal_only_when_its_key_is_pressed(
    project, monkeypatch, tmp_path
):
    tools = Tools(monkeypatch, tmp_path / "tools")
    tools.install(sudo=profilers.SUDO, ncu=profilers.REPORTS)
    project.configure('profiler = "ncu"')
    async with driving(project.root) as app:
        await app.opens("EvidenceScreen", "v")
        await app.sees("No profile yet")
        await app.press("U")
        await app.sees("Uncoalesced global access")
    assert [arguments[0] for _, arguments in tools.calls("sudo")] == ["-v", "-n", "-n", "-k"]
