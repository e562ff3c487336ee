"""A decision that rewrites files: a discard, or the undoing of one.

It counts once the memory file has it, which is written last. So the log never says that a file was
restored unless it was.
"""

from collections.abc import Mapping

from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.change.effects import Effect, EffectFolder
from ktui.loop.edits.steps import JournalStep, blobs_of
from ktui.project import commits
from ktui.project.commits import Blobs
from ktui.project.contents import SavedMeanwhile, Shelf, read_content, swap
from ktui.project.patching import Rewrite, lacks
from ktui.project.repository import Repository
from ktui.project.roots import private_folder


def rewrite(repository: Repository, rewrites: Mapping[str, Rewrite]) -> None:
    """Rewrite the files, each in one step. Raises Refusal at one that has just been saved."""
    # Deletions come first, as a file may be in the way of a folder.
    for path in sorted(rewrites, key=lambda path: rewrites[path].after is not None):
        try:
            swap(repository.root, path, rewrites[path].before, rewrites[path].after)
        except SavedMeanwhile:
            raise Refusal(
                tr("{path} has just been saved, so nothing was done. Try again.", path=path)
            ) from None


def put_back(repository: Repository, effect: Effect) -> list[str]:
    """Undo what a step has rewritten so far. Returns the files that were edited since, and stay."""
    folder = EffectFolder.of(repository.root, effect)
    is_same_commit = repository.resolve("HEAD") == effect.head
    edited = []
    for path in sorted(effect.rewritten, key=lambda path: folder.before.get(path) is not None):
        planned, today = folder.rewrite(path), read_content(repository.root / path)
        if today == planned.after and is_same_commit:
            rewrite(repository, {path: planned.backwards})
        elif today != planned.before:
            edited.append(path)
    return edited


def staged_with_the_edit(repository: Repository, rewrites: Mapping[str, Rewrite]) -> Blobs:
    """The staged files that may hold some of a dropped edit, which the next commit would take."""
    found = {}
    for path, blob in commits.staged(repository, rewrites).items():
        content = repository.checked_out(path, blob) if blob else None
        is_restored_text = blob == repository.store(path, rewrites[path].after)
        if not is_restored_text and not lacks(repository, content, rewrites[path].backwards):
            found[path] = blob
    return found


def unstage_edits(repository: Repository, step: JournalStep) -> None:
    """Unstage those files, except where something else was staged since."""
    edits = blobs_of(step.sources)
    staged = commits.staged(repository, edits) if edits else {}
    commits.unstage(repository, [path for path in staged if staged[path] == edits[path]])


def finish_discard_of_0_1(repository: Repository, step: JournalStep) -> list[str]:
    """ktui 0.1.0 logged a discard first, and then restored files from a commit.

    Returns the files that were edited since, and stay.
    """
    copies = Shelf(private_folder(repository.root) / "overwritten" / step.decision)
    baseline, edited = repository.blobs(step.start), []
    for path, edit in blobs_of(step.sources).items():
        today, wanted = read_content(repository.root / path), baseline.get(path)
        stored = repository.store(path, today)
        if stored == edit:
            copies.put(path, today, durably=True)
            restored = repository.checked_out(path, wanted) if wanted else None
            rewrite(repository, {path: Rewrite(today, restored)})
        elif stored != wanted:
            edited.append(path)
    return edited
