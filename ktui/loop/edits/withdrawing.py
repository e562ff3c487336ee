"""Taking a decision out of the memory file again, when its commit was never made."""

from contextlib import suppress
from pathlib import Path

from ktui.language import tr
from ktui.memory import labels, store
from ktui.memory.document import Document, Fields
from ktui.memory.labels import Field
from ktui.memory.ledger import digest
from ktui.memory.merge import merge
from ktui.memory.outline import UnresolvedConflict
from ktui.memory.parsing import read_entries
from ktui.model import ids
from ktui.model.memory import Decision, Entry, Memory, Outcome, Section
from ktui.storage import files


def withdraw(path: Path, decision_id: str, before: str, after: str) -> None:
    """Undo the edit of the memory file from `before` to `after`, and no other.

    An entry that somebody has since edited stays, but is voided.
    """
    memory = store.read_memory(path)
    if _decision(memory, decision_id) is None or decision_id in memory.voided:
        return
    document = Document(path, files.read_text(path))
    with suppress(UnresolvedConflict):
        # With `after` as the base, going back to `before` is one side's change.
        merged = Document(path, merge(path, after, before, document.text))
        read_entries(merged)
        document = merged
    # Where a hook has reformatted the file, merging lines does only part of it.
    then, planned = (read_entries(Document(path, text)) for text in (before, after))
    _remove_or_void(document, decision_id, planned)
    _put_state_back(document, then, planned)
    files.write_atomically(path, document.text)


def _decision(memory: Memory, decision_id: str) -> Decision | None:
    return next((each for each in memory.decisions if each.id == decision_id), None)


def _remove_or_void(document: Document, decision_id: str, planned: Memory) -> None:
    memory = read_entries(document)
    left = _decision(memory, decision_id)
    if left is None:
        return
    written = _decision(planned, decision_id)
    if written and digest(left) == digest(written) and left.notes == written.notes:
        document.remove_entry(Section.DECISIONS, decision_id)
        return
    fields = {
        Field.OUTCOME: labels.spell(labels.OUTCOMES[Outcome.VOID], document.language),
        Field.VOIDS: decision_id,
        Field.REASON: tr("The keep was interrupted before its commit."),
    }
    void_id = ids.new_id("D", (each.id for each in memory.decisions))
    document.append_entry(Section.DECISIONS, void_id, left.title, fields)


def _put_state_back(document: Document, then: Memory, planned: Memory) -> None:
    now = read_entries(document)
    old, new, present = (known_fields(each.state) for each in (then, planned, now))
    stale = [name for name in labels.OF_THE_LAST_KEEP if old.get(name) != present.get(name)]
    if any(old.get(name) != new.get(name) for name in stale):
        document.set_fields(Section.STATE, None, {name: old.get(name) for name in stale})
    open_now = {each.id for each in now.hypotheses}
    for closed in (each for each in then.hypotheses if each.id not in open_now):
        document.append_entry(Section.STATE, closed.id, closed.title, known_fields(closed))
    open_then = {each.id for each in then.hypotheses}
    for reopened in (each for each in planned.hypotheses if each.id not in open_then):
        if reopened.id in open_now:
            document.remove_entry(Section.STATE, reopened.id)


def known_fields(entry: Entry) -> Fields:
    """An entry's fields. What ktui does not know of it goes under its notes."""
    fields: dict[Field, str] = {}
    notes = []
    for label, value in entry.fields:
        name = labels.field_named(label)
        if name is None:
            notes.append(f"{label}: {value}")
        elif name is Field.NOTES:
            notes.append(value)
        else:
            fields[name] = value
    return {**fields, Field.NOTES: "\n".join([*notes, entry.notes]).strip()}
