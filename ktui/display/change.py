"""The files of a change, and what a decision does to each, as lines of text."""

from collections.abc import Sequence

from rich.cells import cell_len

from ktui.api.decisions import Belonging, EditedFile, FileAct, FileAction, Undone
from ktui.language import tr, translatable

_TO_BE_DONE = {
    FileAct.COMMIT: translatable("to commit"),
    FileAct.RECORD: translatable("to record"),
    FileAct.RESTORE: translatable("to restore"),
    FileAct.DELETE: translatable("to delete"),
    FileAct.UNCOMMIT: translatable("to uncommit"),
}


def to_be_done(act: FileAct) -> str:
    """Say what is about to be done to a file."""
    return tr(_TO_BE_DONE[act])


def edited_lines(files: Sequence[EditedFile]) -> list[str]:
    """List edited files, those of the change first, each with why it is in or out."""
    own = [each for each in files if each.belonging is Belonging.CHANGE]
    rows = [(tr("in"), _explained(each) if each.has_older_edit else each.path) for each in own]
    rows += [
        (tr("out"), _explained(each)) for each in files if each.belonging is not Belonging.CHANGE
    ]
    return _aligned(rows)


def action_lines(
    files: Sequence[FileAction], left: Sequence[EditedFile], is_done: bool
) -> list[str]:
    """List what a decision does, or has done, to each edited file."""
    rows = [(each.action.word if is_done else to_be_done(each.action), each.path) for each in files]
    rows += [(tr("left alone"), _explained(each)) for each in left]
    lines = _aligned(rows)
    return lines if files or not is_done else [tr("No file was changed."), *lines]


def undone_line(undone: Undone) -> str:
    """Say that a decision was taken back."""
    return tr(
        "{voids} is undone, and {hypothesis} is open again.",
        voids=undone.voids,
        hypothesis=undone.hypothesis,
    )


def _explained(file: EditedFile) -> str:
    return f"{file.path} ({file.why})"


def _aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = max((cell_len(label) for label, _ in rows), default=0)
    return [f"  {label}{' ' * (width - cell_len(label))}  {text}" for label, text in rows]
