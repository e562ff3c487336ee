"""Keeping the memory file trustworthy: ignored records, changed decisions, git's conflicts."""

from contextlib import suppress
from pathlib import Path

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.edits import journal
from ktui.memory import driver, store
from ktui.memory.ledger import Alteration, Ledger
from ktui.memory.merge import merge, sides
from ktui.memory.outline import UnresolvedConflict
from ktui.model.figures import today
from ktui.model.text import one_line
from ktui.project.config import Kernel
from ktui.project.repository import Repository
from ktui.storage import files

_NAMED = 5
# One of each kind of record that is meant to be committed.
_SAMPLE_RECORDS = (
    "memory.md",
    "decisions.ledger",
    "runs/R0/run.json",
    "runs/R0/report.md",
    "patches/D0.patch",
    "profiles/P0.json",
    "baselines/name.json",
)


def ignored_records(kernel: Kernel) -> str | None:
    """Warn if git's rules keep some of the kernel's records out of commits."""
    folder = kernel.folder.relative_to(kernel.root)
    rules = {}
    with suppress(InputError):  # Git will not look beyond a link.
        rules = Repository(kernel.root).ignoring_rules(
            [f"{folder}/{each}" for each in _SAMPLE_RECORDS]
        )
    if not rules:
        return None
    hidden = dict.fromkeys(Path(path).relative_to(folder).parts[0] for path in rules)
    return tr(
        "Git ignores {records} in {folder}, by {rules}. No clone will have them. "
        "Narrow the rule, or add its pattern with a ! before it to {folder}/.gitignore.",
        records=", ".join(hidden),
        folder=folder,
        rules=", ".join(dict.fromkeys(rules.values())),
    )


def altered_decisions(kernel: Kernel) -> tuple[Alteration, ...]:
    """Find the past decisions that were edited or deleted."""
    return tuple(Ledger(kernel.memory_path).alterations())


def alteration_warning(kernel: Kernel, altered: tuple[Alteration, ...]) -> str | None:
    """Tell the user of such decisions, and what to do. Without any, return None."""
    if not altered:
        return None
    changes = [
        tr("{id} was edited (line {line})", id=each.id, line=each.decision.line)
        if each.decision
        else tr("{id} was deleted", id=each.id)
        for each in altered[:_NAMED]
    ]
    if len(altered) > _NAMED:
        changes.append(tr("{count} more", count=len(altered) - _NAMED))
    return tr(
        "The decision log only grows, but {changes}. "
        "Put it back, or run: ktui accept {kernel} --reason TEXT",
        changes=", ".join(changes),
        kernel=kernel.name,
    )


def accept_alterations(kernel: Kernel, reason: str) -> list[str]:
    """Take the log as it now is, and return the ids that had changed. The ledger keeps why."""
    with journal.editing(kernel):
        ledger = Ledger(kernel.memory_path)
        altered = ledger.alterations()
        if not altered:
            raise Refusal(tr("No past decision has been edited or deleted."))
        if not one_line(reason):
            raise Refusal(tr("Say why past decisions were changed."))
        ledger.accept(altered, f"{today()} {one_line(reason)}")
    return [each.id for each in altered]


def merge_memory(kernel: Kernel) -> bool:
    """Resolve the memory file's conflict markers entry by entry. Returns whether it had any.

    The sides come from the file itself, so that what was mended by hand stays mended.
    """
    path, repository = kernel.memory_path, Repository(kernel.root)
    driver.install(repository)
    with suppress(UnresolvedConflict):
        store.read_memory(path)
        return False
    with store.locked(path):
        both = sides(files.read_text(path))
        if both is None:
            raise InputError(
                tr("{path}: its conflict markers do not pair up. Mend them by hand.", path=path)
            )
        base = repository.merge_base_of(str(path.resolve().relative_to(kernel.root)))
        files.write_atomically(path, merge(path, base.decode(errors="replace"), *both))
    try:
        store.read_memory(path)
    except UnresolvedConflict as conflict:
        raise Refusal(
            tr(
                "{path}:{line}: both sides changed these lines, so choose by hand. "
                "All else is merged.",
                path=path,
                line=conflict.line,
            )
        ) from None
    return True
