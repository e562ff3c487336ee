"""Taking over an existing log. ktui measured none of it, so none of it is a decision."""

from dataclasses import dataclass, replace
from pathlib import Path

from ktui.dead_ends.logs.entries import Log, LogEntry, Skipped
from ktui.dead_ends.logs.log_file import read_log
from ktui.dead_ends.logs.statuses import fold
from ktui.language import tr
from ktui.memory import labels
from ktui.memory.document import Fields
from ktui.memory.labels import Field, Label
from ktui.memory.store import Edit, editing, read_memory
from ktui.model import ids
from ktui.model.figures import today
from ktui.model.memory import Entry, Memory, Outcome, Section
from ktui.model.text import one_line
from ktui.project.config import Kernel

_KEPT_TITLE: Label = ("Kept before ktui (unmeasured)", "使用 ktui 之前保留的改动（未测量）")
_BEFORE_REASON = " — "


@dataclass(frozen=True)
class LogImport:
    """The entries of a log that the memory file lacks. `ids` are the directions once recorded."""

    source: str
    entries: tuple[LogEntry, ...]
    skipped: tuple[Skipped, ...]
    ids: tuple[str, ...] = ()


def preview(kernel: Kernel, path: Path, reconsider_if: str = "") -> LogImport:
    """What `record` would add. `reconsider_if` serves the entries whose log gives no condition."""
    log = _without_repeats(_of_kernel(read_log(path), kernel.name))
    condition = one_line(reconsider_if) or tr("ktui never measured it: a run may show otherwise")
    entries = tuple(_completed(entry, condition) for entry in log.entries)
    return _still_new(LogImport(path.name, entries, log.skipped), read_memory(kernel.memory_path))


def record(kernel: Kernel, previewed: LogImport) -> LogImport:
    """Add the entries in one edit, except those that somebody has recorded since the preview."""
    with editing(kernel.memory_path) as edit:
        new = _still_new(previewed, edit.memory)
        kept = [entry for entry in new.entries if entry.outcome is Outcome.KEEP]
        dropped = [entry for entry in new.entries if entry.outcome is not Outcome.KEEP]
        added = _add_directions(edit, dropped, new.source)
        _note_kept(edit, kept)
    return replace(new, ids=added)


def _completed(entry: LogEntry, default_condition: str) -> LogEntry:
    """The entry with a reason and, unless it was kept, a condition for reconsidering."""
    reason = entry.reason or tr("The log gives no reason.")
    if entry.outcome is Outcome.KEEP:
        return replace(entry, reason=reason, reconsider_if="")
    return replace(entry, reason=reason, reconsider_if=entry.reconsider_if or default_condition)


def _add_directions(edit: Edit, dropped: list[LogEntry], source: str) -> tuple[str, ...]:
    """Add the entries as abandoned directions, and return their ids."""
    taken = [direction.id for direction in edit.memory.directions]
    directions = []
    for entry in dropped:
        direction_id = ids.new_id("A", taken)
        directions.append((direction_id, entry.direction, _direction_fields(entry, source)))
        # The newest id is the highest, so a long log need not look through the others again.
        taken = [direction_id]
    edit.document.append_entries(Section.ABANDONED, directions)
    return tuple(direction_id for direction_id, _, _ in directions)


def _direction_fields(entry: LogEntry, source: str) -> Fields:
    return {
        Field.OUTCOME: labels.OUTCOMES[entry.outcome],
        Field.REASON: entry.reason,
        Field.FIGURES: labels.UNMEASURED,
        Field.RECONSIDER_IF: entry.reconsider_if,
        Field.NOTES: tr("Quoted from {file}, line {line}", file=source, line=entry.line),
        Field.DATE: today(),
    }


def _note_kept(edit: Edit, kept: list[LogEntry]) -> None:
    """List the kept changes in one note under the current state."""
    if not kept:
        return
    lines = [f"{each.direction}{_BEFORE_REASON}{each.reason}" for each in kept]
    if note := _kept_note(edit.memory):
        fields = {Field.NOTES: "\n".join([*_kept_lines(note), *lines])}
        edit.document.set_fields(Section.STATE, note.id, fields)
    else:
        note_id = ids.new_id("N", (each.id for each in edit.memory.state_notes))
        title = labels.spell(_KEPT_TITLE, edit.memory.language)
        edit.document.append_entry(Section.STATE, note_id, title, {Field.NOTES: "\n".join(lines)})


def _kept_note(memory: Memory) -> Entry | None:
    notes = (each for each in memory.state_notes if each.id and each.title in _KEPT_TITLE)
    return next(notes, None)


def _kept_lines(note: Entry) -> list[str]:
    values = (value for label, value in note.fields if labels.field_named(label) is Field.NOTES)
    return next(values, "").splitlines()


def _still_new(previewed: LogImport, memory: Memory) -> LogImport:
    """The import with those entries skipped that the memory file has."""
    dropped_in = {fold(each.title): each.id or each.title for each in memory.directions}
    kept_in = {}
    for note in memory.state_notes:
        for line in _kept_lines(note):
            direction, _, _ = line.partition(_BEFORE_REASON)
            kept_in[fold(direction)] = note.id or note.title

    entries, skipped = [], list(previewed.skipped)
    for entry in previewed.entries:
        recorded_in = kept_in if entry.outcome is Outcome.KEEP else dropped_in
        if place := recorded_in.get(fold(entry.direction)):
            skipped.append(_skip(entry, tr("already recorded in {id}", id=place)))
        else:
            entries.append(entry)
    skipped.sort(key=lambda each: each.line)
    return LogImport(previewed.source, tuple(entries), tuple(skipped))


def _of_kernel(log: Log, name: str) -> Log:
    """Narrow a log of several kernels to this one, if it knows it by the same name."""
    if all(fold(each.kernel) != fold(name) for each in log.entries):
        return log
    entries, skipped = [], list(log.skipped)
    for entry in log.entries:
        if fold(entry.kernel) in ("", fold(name)):
            entries.append(entry)
        else:
            skipped.append(_skip(entry, tr("about another kernel, {name}", name=entry.kernel)))
    return Log(tuple(entries), tuple(skipped))


def _without_repeats(log: Log) -> Log:
    """Count a direction that the log has twice once, with the last outcome and its reasons."""
    last = {fold(each.direction): each for each in log.entries}
    skipped = list(log.skipped)
    for entry in reversed(log.entries):
        later = last[fold(entry.direction)]
        if later is entry:
            continue
        skipped.append(_skip(entry, tr("line {line} has the same direction", line=later.line)))
        if later.outcome is entry.outcome and entry.reason not in later.reason:
            last[fold(entry.direction)] = replace(
                later,
                reason="; ".join(filter(None, [entry.reason, later.reason])),
                reconsider_if=later.reconsider_if or entry.reconsider_if,
            )
    return Log(tuple(sorted(last.values(), key=lambda each: each.line)), tuple(skipped))


def _skip(entry: LogEntry, why: str) -> Skipped:
    return Skipped(entry.line, entry.direction, why)
