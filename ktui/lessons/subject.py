"""What is taught, and how a page refers to its lines and its runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ktui.documents.attempts import Attempt
from ktui.documents.dossier import Dossier
from ktui.documents.markup import Markup, joined, link
from ktui.lessons.passages import Excerpt, runs_of
from ktui.lessons.study_progress import Approach, Background
from ktui.model import ids
from ktui.model.run import Run
from ktui.source.anatomy.analysis import Anatomy
from ktui.source.anatomy.found_techniques import Fact
from ktui.source.anatomy.regions import Region, RegionKind, read_regions
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Span
from ktui.techniques.technique import Catalogue

_RUNS_CITED = 4


@dataclass(frozen=True, eq=False)
class Subject:
    """`sources` are the working tree's, so that line numbers are those in the reader's editor."""

    name: str
    root: Path
    sources: Mapping[str, str]
    anatomy: Anatomy
    catalogue: Catalogue
    history: Dossier | None = None
    patches: Mapping[str, str] = field(default_factory=dict)
    """What each kept attempt changed, by its id."""

    @property
    def kernel(self) -> Survey | None:
        return self.anatomy.kernels[0] if self.anatomy.kernels else None

    @property
    def attempts(self) -> tuple[Attempt, ...]:
        return self.history.standing if self.history else ()

    def other_kernel(self, file: str, lines: Iterable[int]) -> str:
        """The name of the kernel that has these lines, unless the main one has some of them."""
        lines = set(lines)
        for kernel in self.anatomy.kernels:
            own = (each.span for each in {kernel.kernel, *(x.function for x in kernel.all)})
            if any(span.file == file and lines.intersection(span.lines) for span in own):
                return "" if kernel is self.kernel else kernel.kernel.name
        return ""

    @cached_property
    def facts(self) -> dict[str, Mapping[str, Fact]]:
        """What was found in the main kernel, by technique."""
        own = (x for x in self.anatomy.findings if not self.other_kernel(x.file, x.lines))
        return {each.technique: each.facts for each in own}

    @cached_property
    def regions(self) -> dict[RegionKind, Region]:
        if self.kernel:
            return read_regions(self.kernel)
        return {RegionKind.BODY: Region(RegionKind.BODY, (self.anatomy.program.entry.span,))}

    def _without_comments(self, file: str) -> str:
        """A file's lines as far as the compiler reads them."""
        codes = [x.code.split("\n") for x in self.anatomy.program.modules if x.file == file]
        lines = self.sources[file].split("\n")
        ends = (
            max(len(code[at].rstrip()) for code in codes if code[at:]) for at in range(len(lines))
        )
        return "\n".join(line[:end] for line, end in zip(lines, ends, strict=True))

    def excerpt(
        self, shown: Iterable[Span], marked: Iterable[Span] = (), *, comments: bool = True
    ) -> list[Excerpt]:
        """One for each file, with the lines of `marked` highlighted."""
        shown, marked = list(shown), list(marked)
        return [
            Excerpt.of(
                file,
                self.sources[file] if comments else self._without_comments(file),
                self.anatomy.skeleton_language if file.endswith(".py") else "cpp",
                {line for each in shown if each.file == file for line in each.lines},
                {line for each in marked if each.file == file for line in each.lines},
            )
            for file in dict.fromkeys(each.file for each in shown)
        ]


@dataclass(frozen=True)
class LessonContext:
    """One reader at one subject. Links lead from `page`."""

    subject: Subject
    background: Background
    approach: Approach
    page: Path

    def lines(self, spans: Iterable[Span], *, named: bool = True) -> Markup:
        """Such as `gemm.cu:12-14, 30`, for the lines in the first span's file."""
        spans = list(spans)
        file = spans[0].file
        runs = runs_of(line for each in spans if each.file == file for line in each.lines)
        own = self.subject.kernel.kernel.span.lines if self.subject.kernel else range(0)
        shown: list[Markup] = []
        # The kernel's own lines say more than those of its wrappers.
        for run in sorted(sorted(runs, key=lambda each: each[0] not in own)[:_RUNS_CITED]):
            ends = list(dict.fromkeys((run[0], run[-1])))
            label = f"{Path(file).name}:" * (named and not shown) + "-".join(map(str, ends))
            anchor = "#" + "-".join(f"L{end}" for end in ends)
            shown.append(link(self.page, label, self.subject.root / file, anchor))
        return joined([*shown, "…" * len(runs[_RUNS_CITED:][:1])], ", ")

    def run(self, run: Run, label: str = "") -> Markup:
        assert self.subject.history
        return link(self.page, label or ids.short(run.id), self.subject.history.report(run))
