"""A decision's work on the files, as it is planned and as the journal stores it."""

from dataclasses import dataclass, field
from pathlib import Path

from ktui.loop.change.effects import Effect
from ktui.loop.change.start import Start
from ktui.model.memory import Outcome
from ktui.project.commits import Blobs
from ktui.project.config import Kernel
from ktui.project.patching import Rewrite
from ktui.project.repository import blob_of
from ktui.project.roots import private_folder

BlobIds = dict[str, str | None]
"""Each file's mode and id, as git prints them. None stands for no file."""


@dataclass(frozen=True)
class FileWork:
    """What a decision is to do. It makes a commit, if it has a `message`, or it rewrites files."""

    decision: str
    outcome: Outcome
    hypothesis: str
    accepted: dict[str, Rewrite]
    """How the files' accepted versions change. A commit holds the new ones."""
    message: str = ""
    rewritten: dict[str, Rewrite] = field(default_factory=dict)
    patch: bytes = b""
    start: Start | None = None
    """The hypothesis's start as it was decided on, for an undo to go on from."""


@dataclass(frozen=True)
class JournalStep:
    """A decision that has been begun. Its fields are stored."""

    decision: str
    outcome: Outcome
    start: str
    """HEAD before it."""
    sources: BlobIds
    """What its commit must hold, or the staged versions of the edit that it takes out."""
    staged: BlobIds = field(default_factory=dict)
    """Where the user's index differed from HEAD, among the paths that it commits."""
    partial: tuple[str, ...] = ()
    """The sources that have other edits too, which its commit must not hold."""
    effect: Effect | None = None
    """None in a step of ktui 0.1.0. There, a discard's `start` is the commit that it restores."""

    @property
    def makes_a_commit(self) -> bool:
        return self.outcome is Outcome.KEEP or bool(self.effect and self.effect.commits)


def ids_of(blobs: Blobs) -> BlobIds:
    """Spell blobs for the journal."""
    return {path: f"{blob.mode} {blob.id}" if blob else None for path, blob in blobs.items()}


def blobs_of(ids: BlobIds) -> Blobs:
    """Read the journal's blobs."""
    blobs = {}
    for path, spelt in ids.items():
        mode, _, blob_id = (spelt or "").partition(" ")
        blobs[path] = blob_of(mode, blob_id)
    return blobs


def journal_path(kernel: Kernel) -> Path:
    """The file that holds the kernel's step while it is carried out."""
    return private_folder(kernel.root) / "journal" / kernel.name / "step.json"


def patch_name(decision_id: str) -> str:
    """Where a dropped edit is saved, from the kernel's folder."""
    return f"patches/{decision_id}.patch"
