"""Lessons and exam questions in the terminal."""

from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from ktui.display import words
from ktui.display.prose import CODE_THEME, prose
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.lessons.passages import Excerpt, Lesson, Passage
from ktui.lessons.study import Study, Written
from ktui.lessons.wording import say


def _excerpt(excerpt: Excerpt) -> RenderableType:
    source = "\n".join(line for _, line in excerpt.rows)
    lines = Syntax("", excerpt.language, theme=CODE_THEME).highlight(source)
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for (number, _), line in zip(excerpt.rows, lines.split(allow_blank=True), strict=False):
        if number in excerpt.marked:
            line.stylize("bold")
        style = f"bold {words.UNSURE}" if number in excerpt.marked else words.QUIET
        grid.add_row(plain(excerpt.gutter(number), style), line)
    return grid


def blocks(shown: Iterable[Passage]) -> RenderableType:
    parts = (_excerpt(x) if isinstance(x, Excerpt) else prose(x.markdown) for x in shown)
    return Group(*(each for part in parts for each in (part, "")))


def title(number: int, lesson: Lesson) -> str:
    return tr("Lesson {number}: {title}", number=number, title=lesson.title)


def row(study: Study, number: int) -> Text:
    lesson = study.lessons[number]
    mark = plain("✓", words.GOOD) if lesson.id in study.progress.seen else plain(" ")
    style = words.QUIET if lesson.is_optional else ""
    name = plain(lesson.title, f"bold {words.ACCENT}" if number == study.number else style)
    return joined(mark, plain(f"{number:>2}", words.ACCENT), name)


def choices(study: Study) -> str:
    progress = study.progress
    return f"{say(f'background.{progress.background}')} · {say(f'approach.{progress.approach}')}"


def written(study: Study, done: Written) -> RenderableType:
    root = study.subject.root
    lines = [plain(tr("Written: {path}", path=path.relative_to(root))) for path in done.files]
    lines += (plain(notice, words.UNSURE) for notice in done.notices)
    if done.sisters_left:
        left = ", ".join(done.sisters_left)
        lines.append(plain(tr("The family's comparison exam comes after: {names}.", names=left)))
    return Group(*lines)


def docgen_needs_setup() -> str:
    return tr("To have its documents written too, add it to the project with `ktui init`.")
