"""Lessons and exams as Markdown files, and where they lie."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ktui.documents.markup import link, text
from ktui.language import tr
from ktui.lessons.exam import LETTERS, Question
from ktui.lessons.passages import Lesson, Passage, Prose, as_markdown
from ktui.lessons.subject import LessonContext
from ktui.lessons.wording import say
from ktui.storage import files

_STAMP = re.compile(r"<!-- ktui study format=(\d+) sha256=(\w+) -->")


@dataclass(frozen=True)
class Shelf:
    """The files of one kernel, or of one family."""

    root: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.root / "docs/kernel-study" / self.name

    @property
    def progress(self) -> Path:
        return self.folder / "progress.json"

    @property
    def lessons(self) -> Path:
        return self.folder / "lessons.md"

    @property
    def exam(self) -> Path:
        return self.root / "docs/kernel-notes" / f"{self.name}_exam.md"

    @property
    def answers(self) -> Path:
        return self.root / "docs/kernel-notes" / f"{self.name}_answer.md"


def lesson_page(number: int, lesson: Lesson) -> str:
    return (
        f"## {say('page.lesson', number=text(number), title=text(lesson.title))}\n\n"
        + as_markdown(lesson.blocks)
    )


def lessons_page(context: LessonContext, lessons: Sequence[Lesson], summary: Lesson) -> str:
    chosen = say(
        "page.chosen",
        background=say(f"background.{context.background}"),
        approach=say(f"approach.{context.approach}"),
    )
    parts = [
        f"# {say('page.lessons', name=text(context.subject.name))}",
        chosen,
        *(lesson_page(number, each) for number, each in enumerate(lessons)),
        f"## {summary.title}",
        as_markdown(summary.blocks),
    ]
    return "\n\n".join(parts) + "\n"


def choice(question: Question, index: int) -> str:
    return f"**{LETTERS[index]}.** {question.choices[index]}"


def _numbered(questions: Sequence[Question], *, answered: bool) -> Iterator[Passage]:
    for number, question in enumerate(questions, 1):
        yield Prose(f"## {say('page.question', number=number)}")
        yield from question.prompt
        if answered:
            right = choice(question, question.right) if question.choices else ""
            yield Prose(f"{say('page.answer')} {right}".strip())
            yield from question.answer
        elif question.choices:
            yield Prose(
                "\n".join(f"- {choice(question, at)}" for at in range(len(question.choices)))
            )


def exam_pages(shelf: Shelf, title: str, questions: Sequence[Question]) -> dict[Path, str]:
    exam = [
        f"# {say('page.exam', name=text(title))}",
        say("page.rules", answers=link(shelf.exam, shelf.answers.name, shelf.answers)),
        as_markdown(_numbered(questions, answered=False)),
    ]
    answers = [
        f"# {say('page.answers', name=text(title))}",
        say("page.to-exam", exam=link(shelf.answers, shelf.exam.name, shelf.exam)),
        as_markdown(_numbered(questions, answered=True)),
    ]
    return {shelf.exam: "\n\n".join(exam) + "\n", shelf.answers: "\n\n".join(answers) + "\n"}


def _digest(body: str) -> str:
    """Of the text, whatever an editor or git has done to its line endings."""
    return hashlib.sha256("\n".join(body.strip().splitlines()).encode()).hexdigest()[:16]


def write_page(path: Path, body: str) -> str | None:
    """A page that someone has written in is left as it is, or set aside with a notice."""
    notice = None
    if path.exists():
        present = files.read_bytes(path).decode("utf-8-sig", errors="replace")
        stamp = _STAMP.search(present)
        if stamp:
            files.check_format(path, int(stamp[1]))
        if stamp and stamp[2] == _digest(body):
            return None
        if not stamp or stamp[2] != _digest(present.replace(stamp[0], "", 1)):
            spare = next(x for n in count(1) if not (x := path.with_suffix(f".{n}.md")).exists())
            files.write_atomically(spare, files.read_bytes(path))
            notice = tr(
                "{path} had been edited. That text is now in {spare}.",
                path=path.name,
                spare=spare.name,
            )
    files.write_atomically(
        path, f"<!-- ktui study format={files.FORMAT} sha256={_digest(body)} -->\n{body}"
    )
    return notice
