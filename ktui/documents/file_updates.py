"""A document as it is on disk, beside what it would become."""

import re
from dataclasses import dataclass
from pathlib import Path

from ktui.documents.changes import diff_lines
from ktui.documents.drawing import is_untouched
from ktui.documents.pages import Page
from ktui.documents.sections import MARKER, merge
from ktui.documents.wording import say
from ktui.errors import InputError
from ktui.language import Language, speaking, tr
from ktui.model.text import one_line
from ktui.storage import files

_HEADER = re.compile(r"^<!-- ktui document, format (\d{1,9}), (en|zh)\b.*-->", re.MULTILINE)
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)
_FOLDERS = re.compile(r"\]\(\.\./[^\s()]*?([^\s()/]+)(?:/report\.md)?\)")
_QUOTED_CHARACTERS = 60


@dataclass(frozen=True)
class FileUpdate:
    """A file's text before and after writing. A text is None where there is no file."""

    path: Path
    before: str | None
    after: str | None
    notices: tuple[str, ...] = ()
    """What becomes of a person's work in the file."""

    @property
    def is_changed(self) -> bool:
        """Whether the file is to be made, rewritten or removed."""
        return self.before != self.after

    @property
    def is_plot(self) -> bool:
        """Whether it is a picture, which the terminal cannot show."""
        return self.path.suffix == ".svg"

    @property
    def readable(self) -> str:
        """What it would become, without ktui's comments."""
        return "\n".join(_without_comments(self.after))

    @property
    def diff(self) -> str:
        """The changes, without ktui's comments and with only the end of each link's address."""
        before, after = _without_comments(self.before), _without_comments(self.after)
        lines = diff_lines(before, after, context=2)
        return _FOLDERS.sub(r"](\1)", "\n".join(lines))


def _without_comments(text: str | None) -> list[str]:
    lines = (text or "").removeprefix("\ufeff").splitlines()
    return [line for line in lines if not (MARKER.fullmatch(line) or _HEADER.match(line))]


def on_disk(path: Path) -> str | None:
    """Read a file, if it is there."""
    return files.read_text(path) if path.exists() else None


def language_of(path: Path) -> Language | None:
    """The language of a document that ktui has written."""
    header = _HEADER.search((on_disk(path) or "").replace("\r", "\n"))
    if header is None:
        return None
    files.check_format(path, int(header[1]))
    return Language(header[2])


def page_update(page: Page) -> FileUpdate:
    """Merge a page into its file, around what people have written there."""
    before = on_disk(page.path)
    if before and _CONFLICT.search(before):
        raise InputError(tr("{path} has a merge conflict. Resolve it first.", path=page.path))
    with speaking(page.language):
        merged = merge(before or "", page.sections, say("displaced"))
    notices = [
        tr(
            "Your text was kept, but moved to the end of its section: {text}",
            text=one_line(text)[:_QUOTED_CHARACTERS],
        )
        for text in merged.displaced
    ]
    if before and before.strip() and not any(map(MARKER.match, before.splitlines())):
        notices.append(tr("The text that was there is kept, above ktui's."))
    return FileUpdate(page.path, before, merged.text, tuple(notices))


def plot_update(path: Path, svg: str | None) -> FileUpdate:
    """Replace a plot, or remove it if `svg` is None, unless a person has edited it."""
    before = on_disk(path)
    if before is not None and not is_untouched(before):
        notice = tr("It was edited by hand and is left alone. Delete it to have it drawn again.")
        return FileUpdate(path, before, before, (notice,))
    is_same = before is not None and before.replace("\r\n", "\n") == svg
    return FileUpdate(path, before, before if is_same else svg)
