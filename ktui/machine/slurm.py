"""Every call to Slurm: submitting a runner, asking after it and cancelling it."""

import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr, translatable
from ktui.model.text import one_line
from ktui.project.config import Settings, Slurm

_PATIENCE_S = 30
# The controller serves a whole cluster, so it is asked less often the longer a job is watched.
_ASK_EVERY_S = (0.5, 15)
_WATCHED_PER_PAUSE = 10
_ENDINGS = {
    "BOOT_FAIL": translatable("its node did not boot"),
    "CANCELLED": translatable("it was cancelled"),
    "DEADLINE": translatable("it could not start before its deadline"),
    "FAILED": translatable("it failed"),
    "NODE_FAIL": translatable("its node failed"),
    "OUT_OF_MEMORY": translatable("it ran out of memory; ask for more with --mem in slurm.options"),
    "PREEMPTED": translatable("it was pre-empted by another job"),
    "TIMEOUT": translatable("it reached its time limit; raise slurm.time in ktui.toml"),
    "": translatable("Slurm no longer lists it"),
}
# In a federation, the state of a job's copies once another cluster has started it.
_REVOKED = "REVOKED"
# A completed job has written its record, though a shared file system may be slow to show it.
_UNDER_WAY = ("RUNNING", "COMPLETING", "COMPLETED", _REVOKED)


@dataclass(frozen=True)
class SlurmJob:
    """A job that ktui has submitted."""

    id: int
    name: str
    """Ids come round again, so a job is found and cancelled by its name as well."""
    cluster: str = ""

    @property
    def selection(self) -> list[str]:
        """The options that make squeue and scancel see only this job's name and cluster."""
        options = [f"--name={self.name}"]
        if self.cluster:
            options.append(f"--clusters={self.cluster}")
        return options


@dataclass(frozen=True)
class JobState:
    """Where a job stands. `name` is Slurm's, or empty for a job that it has forgotten."""

    name: str
    reason: str = ""

    @property
    def ending(self) -> str | None:
        """Why the job is over, if it ended without finishing."""
        return tr(_ENDINGS[self.name]) if self.name in _ENDINGS else None

    @property
    def is_waiting(self) -> bool:
        """Whether the job has neither begun nor ended."""
        return self.name not in (*_ENDINGS, *_UNDER_WAY)

    def __str__(self) -> str:
        return self.name if self.reason in ("", "None") else f"{self.name} ({self.reason})"


def is_used(settings: Settings) -> bool:
    """Whether runs go through Slurm. Not where it is absent, nor in a job, which has its card."""
    in_job = "SLURMD_NODENAME" in os.environ
    return settings.slurm is not None and not in_job and shutil.which("sbatch") is not None


def submit(command: Sequence[str], name: str, output: Path, slurm: Slurm) -> SlurmJob:
    """Queue a command as a job of one process, which appends what it prints to `output`."""
    asked = {"partition": slurm.partition, "gpus": slurm.gpus, "time": slurm.time}
    # Later options win, and a runner must be one process whose output ktui can find.
    options = [
        *(f"--{key}={value}" for key, value in asked.items() if value),
        *slurm.options,
        *("--parsable", "--nodes=1", "--ntasks=1", "--open-mode=append", f"--job-name={name}"),
        f"--output={str(output).replace('%', '%%')}",
    ]
    # A spare worker is of no use once its job is over.
    script = f"#!/bin/sh\nKTUI_SPARE_SECONDS=5 exec {shlex.join(command)}\n"
    answer = _call("sbatch", *options, script=script).strip().rpartition("\n")[2]
    number, _, cluster = answer.partition(";")
    if not number.isdecimal():
        raise InputError(tr("sbatch gave no job id. Check slurm.options in ktui.toml."))
    return SlurmJob(int(number), name, cluster)


def cancel(job: SlurmJob) -> None:
    """Ask Slurm to end a job, whether it is waiting or running."""
    _call("scancel", "--quiet", *job.selection, str(job.id))
    _answers.pop(job, None)


@dataclass(frozen=True)
class _Answer:
    state: JobState
    first_asked: float
    fresh_until: float


_answers: dict[SlurmJob, _Answer] = {}


def state_of(job: SlurmJob) -> JobState:
    """Return a job's state, from a recent answer where there is one."""
    last, now = _answers.get(job), time.monotonic()
    if last and (now < last.fresh_until or last.state.ending):
        return last.state
    state = _ask(job)
    first_asked = last.first_asked if last else now
    shortest_s, longest_s = _ASK_EVERY_S
    pause_s = min(longest_s, shortest_s + (now - first_asked) / _WATCHED_PER_PAUSE)
    _answers[job] = _Answer(state, first_asked, time.monotonic() + pause_s)
    return state


def _ask(job: SlurmJob) -> JobState:
    options = ("--all", "--federation", "--noheader", "--states=all", "--format=%i|%T|%r")
    try:
        listing = _call("squeue", *options, *job.selection)
    except InputError as error:
        # Jobs go on while their controller is away.
        return JobState("UNKNOWN", str(error))
    state = JobState("")
    for line in listing.splitlines():
        job_id, *name_and_reason = line.strip().split("|", 2)
        if job_id == str(job.id):
            state = JobState(*name_and_reason)
            if state.name != _REVOKED:
                break
    return state


def _call(*command: str, script: str = "") -> str:
    # A user's filters, such as SQUEUE_PARTITION, would hide the job.
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SQUEUE_", "SCANCEL_"))
    }
    try:
        done = subprocess.run(
            command,
            input=script,
            env=variables,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=_PATIENCE_S,
        )
    except subprocess.TimeoutExpired as error:
        message = tr("{tool} did not answer in {seconds} s.", tool=command[0], seconds=_PATIENCE_S)
        raise InputError(message) from error
    except (OSError, ValueError) as error:
        raise InputError(f"{command[0]}: {error}") from error
    if done.returncode:
        raise InputError(one_line(done.stderr) or f"{command[0]}: {done.returncode}")
    return done.stdout
