"""One technique across a project's kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

from ktui.documents.attempts import Attempt
from ktui.documents.changes import SourceChange
from ktui.documents.dossier import Dossier
from ktui.documents.quoting import excerpt
from ktui.source.anatomy.found_techniques import FoundTechnique
from ktui.techniques.technique import Technique


@dataclass(frozen=True)
class Trial:
    dossier: Dossier
    attempt: Attempt


@dataclass(frozen=True)
class TechniqueUse:
    """Where a kernel's source shows the technique."""

    dossier: Dossier
    finding: FoundTechnique

    @property
    def excerpt(self) -> str:
        gap = "..." if self.language == "python" else "// ..."
        return excerpt(self.dossier.source[self.finding.file], self.finding, gap)

    @property
    def language(self) -> str:
        assert self.dossier.anatomy
        return self.dossier.anatomy.skeleton_language


@dataclass(frozen=True)
class Note:
    technique: Technique
    trials: tuple[Trial, ...]
    uses: tuple[TechniqueUse, ...]

    @property
    def kept(self) -> tuple[Trial, ...]:
        return tuple(each for each in self.trials if each.attempt.is_kept)

    @property
    def dropped(self) -> tuple[Trial, ...]:
        return tuple(each for each in self.trials if not each.attempt.is_kept)

    def example(self) -> tuple[Trial, SourceChange] | None:
        """The first kept change that is short enough to show."""
        changes = ((each, each.dossier.change(each.attempt)) for each in self.kept)
        return next(((each, change) for each, change in changes if change and change.excerpt), None)


def read_note(technique: Technique, dossiers: Sequence[Dossier]) -> Note:
    trials = (
        Trial(dossier, attempt)
        for dossier in dossiers
        for attempt in dossier.standing
        if technique.id in attempt.techniques
    )
    uses = (
        TechniqueUse(dossier, finding)
        for dossier in dossiers
        for finding in (dossier.anatomy.findings if dossier.anatomy else ())
        if finding.technique == technique.id
    )
    return Note(technique, tuple(trials), tuple(uses))
