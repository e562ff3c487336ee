"""A set of documents that is about to be written."""

from rich.console import RenderableType
from rich.text import Text

from ktui.display import words
from ktui.display.prose import prose
from ktui.display.words import joined, plain
from ktui.documents.file_updates import FileUpdate
from ktui.language import tr

_STATE_WIDTH = 9


def row(draft: FileUpdate, name: str = "") -> Text:
    if not draft.is_changed:
        state = plain(tr("unchanged"), words.QUIET)
    elif draft.before is None:
        state = plain(tr("new"), words.GOOD)
    else:
        state = plain(tr("removed") if draft.after is None else tr("updated"), words.UNSURE)
    state.align("left", _STATE_WIDTH)
    return joined(state, plain(name or draft.path.name))


def preview(draft: FileUpdate) -> RenderableType:
    if draft.is_plot:
        return plain(tr("A plot. It shows in the document, on a code host."), words.QUIET)
    return prose(draft.readable)


def pending_diff(draft: FileUpdate) -> RenderableType:
    if not draft.is_changed:
        return plain(tr("Nothing changes in this file."), words.QUIET)
    return preview(draft) if draft.is_plot else words.diff(draft.diff)
