"""A set of documents that is about to be written."""

from rich.console import RenderableType
from rich.text import Text

from ktui.display import words
from ktui.display.prose import prose
from ktui.display.words import joined, plain
from ktui.documents.file_updates import FileUpdate
from ktui.language import tr

_STATE_WIDTH = 9


def row(update: FileUpdate, name: str = "") -> Text:
    """A file's line in the list: what will happen to it, and its name."""
    if not update.is_changed:
        state = plain(tr("unchanged"), words.QUIET)
    elif update.before is None:
        state = plain(tr("new"), words.GOOD)
    elif update.after is None:
        state = plain(tr("removed"), words.UNSURE)
    else:
        state = plain(tr("updated"), words.UNSURE)
    state.align("left", _STATE_WIDTH)
    return joined(state, plain(name or update.path.name))


def preview(update: FileUpdate) -> RenderableType:
    """A document as it would be written."""
    if update.is_plot:
        return plain(tr("A plot. It shows in the document, on a code host."), words.QUIET)
    return prose(update.readable)


def pending_diff(update: FileUpdate) -> RenderableType:
    """What writing would change in a file."""
    if not update.is_changed:
        return plain(tr("Nothing changes in this file."), words.QUIET)
    return preview(update) if update.is_plot else words.diff(update.diff)
