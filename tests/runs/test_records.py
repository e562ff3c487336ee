"""A run's first record stands, whoever else tries to leave one."""

import errno
import os
from pathlib import Path

import pytest

from ktui.machine import slurm
from ktui.model.gate import Fault, Problem
from ktui.model.run import Status
from ktui.runs.folder import cancel
from ktui.runs.following import Follower
from ktui.runs.status import invalidated
from ktui.storage import files

pytestmark = pytest.mark.recorded
LOST = Problem(Fault.SETUP, "lost")


@pytest.fixture
def finished(project):
    return project.state.folder(project.check().id)


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.path.iterdir() if path.is_file()}


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_follower_that_cannot_see_the_record_yet_waits_for_it(finished, is_cancelled):
    before, exists = stored(finished), Path.exists
    follower = Follower(finished)
    with pytest.MonkeyPatch.context() as nfs:
        nfs.setattr(Path, "exists", lambda path: path.name not in before and exists(path))
        if is_cancelled:
            finished.cancel.touch()
            cancel(finished)
        assert not follower.poll().finished
    assert stored(finished) == before
    assert follower.wait().status is Status.PASS


def test_the_report_is_of_the_record_that_stands(finished):
    run, before = finished.read(), stored(finished)
    finished.record.unlink()
    finished.report.write_text("of a writer that was overtaken")
    assert finished.write(run)
    assert not finished.write(invalidated(run, LOST))
    assert stored(finished) == before


def test_a_link_whose_reply_was_lost_counts_as_made(tmp_path, monkeypatch):
    link = os.link
    monkeypatch.setattr(os, "link", lambda *paths: (link(*paths), link(*paths)))
    assert files.write_once(tmp_path / "record", b"first")
    assert not files.write_once(tmp_path / "record", b"second")


def test_a_file_system_without_hard_links_keeps_the_first_too(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    made = [files.write_once(tmp_path / "record", text) for text in (b"first", b"second")]
    assert made == [True, False]
    assert (tmp_path / "record").read_bytes() == b"first"


@pytest.mark.parametrize(
    ("listed", "name"),
    [("REVOKED", "REVOKED"), ("REVOKED RUNNING", "RUNNING"), ("TIMEOUT REVOKED", "TIMEOUT")],
)
def test_a_revoked_copy_neither_ends_a_job_nor_hides_it(tmp_path, monkeypatch, listed, name):
    squeue = tmp_path / "squeue"
    squeue.write_text(f"#!/bin/sh\nprintf '7|%s|None\\n' {listed}\n")
    squeue.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    state = slurm.state_of(slurm.SlurmJob(7, f"ktui-{name}"))
    assert state.name == name and not state.is_waiting
    assert (state.ending is not None) == (name == "TIMEOUT")
