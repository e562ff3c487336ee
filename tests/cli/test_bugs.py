"""A bug of ktui's own leaves its traceback in a log, and says where."""

import json

import pytest
from commands import call_main
from driving import driving
from ktui.screens.app import KtuiApp

from ktui.api import views


def planted_bug(*_, **__):
    raise KeyError("planted")


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/ktui/bugs.log"


def test_a_command_names_the_log(project, log, monkeypatch):
    monkeypatch.setattr(views, "overview", planted_bug)
    done = call_main(project.root, ["status", "--json"])
    message = f"This is a bug in ktui: KeyError: 'planted'. The traceback is in {log}."
    assert (done.returncode, json.loads(done.stdout)["error"]) == (2, message)
    assert done.stderr == f"Error: {message}\n"
    assert "status --json\nTraceback" in log.read_text()
    assert "in planted_bug" in log.read_text()


def test_the_traceback_is_printed_where_the_log_cannot_be_written(project, log, monkeypatch):
    log.parents[1].write_text("a file, where the folder should be")
    monkeypatch.setattr(views, "overview", planted_bug)
    assert "in planted_bug" in call_main(project.root, ["brief", "scale"]).stderr


@pytest.mark.recorded
async def test_the_app_names_the_log(project, log, monkeypatch, capsys):
    monkeypatch.setattr(KtuiApp, "action_keys", planted_bug)
    with pytest.raises(KeyError):
        async with driving(project.root) as app:
            await app.pilot.press("?")
    assert app.app.return_code == 2
    assert str(log) in capsys.readouterr().err.replace("\n", "")
    assert "in planted_bug" in log.read_text()
