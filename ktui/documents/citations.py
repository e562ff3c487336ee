"""Figures and names as one page shows them, each linked to where it comes from."""

from dataclasses import dataclass
from pathlib import Path

from ktui.documents.attempts import Attempt
from ktui.documents.counters import Shift
from ktui.documents.dossier import Dossier
from ktui.documents.markup import Markup, code, code_cell, joined, link, text
from ktui.documents.places import Places
from ktui.documents.quoting import clues, spans
from ktui.documents.results import CaseProgress, CaseTime
from ktui.documents.roofline import percent
from ktui.documents.wording import Words
from ktui.model import figures, ids
from ktui.model.evidence import Evidence, ProfileRecord
from ktui.model.run import CaseResult, Run, Speedup, Status
from ktui.profiles.finding import Basis, Quote
from ktui.runs.comparability import Setup, setup_of
from ktui.source.anatomy.found_techniques import FoundTechnique
from ktui.techniques.technique import Catalogue

_SPANS_SHOWN, _FACTORS_SHOWN = 3, 4


@dataclass(frozen=True)
class Citations:
    """Nothing is linked that is not there, or about to be written."""

    page: Path
    words: Words
    places: Places
    catalogue: Catalogue
    documented: frozenset[str]
    noted: frozenset[str]

    def _link(self, label: object, target: Path, anchor: str = "") -> Markup:
        return link(self.page, label, target, anchor) if target.is_file() else text(label)

    def file(self, path: str) -> Markup:
        return self._link(code(path), self.places.root / path)

    def memory(self, k: Dossier) -> Markup:
        return self._link(self.words("memory-file"), k.kernel.memory_path)

    def kernel(self, k: Dossier) -> Markup:
        if k.name in self.documented:
            return link(self.page, k.name, self.places.document(k.name))
        return self._link(k.name, k.kernel.memory_path)

    def technique(self, technique_id: str) -> Markup:
        known = self.catalogue.techniques.get(technique_id)
        name = self.words.of(known.names) if known else technique_id
        is_noted = technique_id in self.noted
        return link(self.page, name, self.places.note(technique_id)) if is_noted else text(name)

    def techniques(self, attempt: Attempt) -> Markup:
        return joined(map(self.technique, attempt.techniques), self.words("comma"))

    def lines(self, finding: FoundTechnique) -> Markup:
        runs = spans(finding.lines)
        shown: list[Markup] = []
        for span in runs[:_SPANS_SHOWN]:
            ends = list(dict.fromkeys((span[0], span[-1])))
            label = ("" if shown else f"{finding.file}:") + "-".join(map(str, ends))
            anchor = "#" + "-".join(f"L{end}" for end in ends)
            shown.append(self._link(label, self.places.root / finding.file, anchor))
        return joined([*shown, "…" if runs[_SPANS_SHOWN:] else ""], ", ")

    def clues(self, finding: FoundTechnique) -> Markup:
        return joined(map(code_cell, clues(finding)), self.words("comma"))

    def figure(self, k: Dossier, run: Evidence, label: str) -> Markup:
        return link(self.page, label, k.report(run))

    def run(self, k: Dossier, run: Evidence) -> Markup:
        return self.figure(k, run, ids.short(run.id))

    def runs(self, k: Dossier, runs: tuple[Evidence, ...]) -> Markup:
        return joined((self.run(k, run) for run in runs), self.words("comma"))

    def time(self, k: Dossier, timing: CaseTime) -> Markup:
        return self.figure(k, timing.run, figures.duration(timing.us))

    def ratio(self, k: Dossier, run: Run, ratio: float | None) -> Markup:
        return self.figure(k, run, f"{ratio:.2f}x") if ratio else Markup("–")

    def _paired(self, k: Dossier, run: Run, speedup: Speedup) -> Markup:
        ratio = self.figure(k, run, f"{speedup.geomean:.3f}x")
        return Markup(f"{ratio} {figures.interval(speedup)}")

    def speedup(self, k: Dossier, row: CaseProgress) -> Markup:
        """One that rests on several runs names them."""
        if row.paired:
            return self._paired(k, row.last.run, row.paired)
        if not (row.first and row.speedup):
            return Markup("–")
        runs = [self.run(k, each.run) for each in row.steps or (row.first, row.last)]
        if len(runs) > _FACTORS_SHOWN:
            runs[1:-1] = [Markup("…")]
        working = joined(runs, " × " if row.steps else " / ")
        return self.words("aside", text=f"{row.speedup:.2f}x", aside=working)

    def shift(self, k: Dossier, shift: Shift | None) -> Markup:
        if shift is None:
            return Markup()
        change, words = shift.change, self.words
        sides = zip((shift.before, shift.after), change.spelt, strict=True)
        values = joined((self.figure(k, side, value) for side, value in sides if side), " → ")
        moved = change.movement.word if shift.after else ""
        return joined((joined((change.metric.label, values), " "), moved), words("pause"))

    def quotes(self, k: Dossier, record: ProfileRecord, quotes: tuple[Quote, ...]) -> Markup:
        def shown(quote: Quote) -> Markup:
            both = joined((quote.label, self.figure(k, record, quote.text)), " ")
            is_measured = quote.basis is Basis.MEASURED
            return both if is_measured else self.words("aside", text=both, aside=quote.basis.word)

        return joined(map(shown, quotes), self.words("semicolon"))

    def bottleneck(self, k: Dossier, attempt: Attempt) -> Markup:
        """What the attempt set out from."""
        if attempt.bottleneck is None:
            return Markup()
        evidence = self.words("evidence", runs=self.runs(k, attempt.evidence))
        title = text(attempt.bottleneck.title)
        return self.words("aside", text=title, aside=evidence) if attempt.evidence else title

    def share(self, k: Dossier, row: CaseProgress) -> Markup:
        return self.figure(k, row.last.run, percent(row.share(row.last)))

    def effect(self, k: Dossier, attempt: Attempt) -> Markup:
        """What was measured, or why nothing was."""
        run, words = attempt.run, self.words
        if attempt.lost_run:
            return words("run-lost", id=attempt.lost_run)
        if run is None:
            return words("unmeasured")
        if not (run.speedup and run.verdict):
            key = "wrong" if run.candidate_is_wrong else "not-timed"
            return words(key, run=self.run(k, run))
        status = "" if run.status is Status.PASS else words(run.status)
        parts = (self._paired(k, run, run.speedup), words(run.verdict), status)
        return joined((joined(parts, words("pause")), attempt.caveat), " ")

    def cases(self, k: Dossier, run: Run) -> Markup:
        return joined((self._case(k, run, case) for case in run.cases), self.words("semicolon"))

    def _case(self, k: Dossier, run: Run, case: CaseResult) -> Markup | None:
        if not (case.baseline and case.candidate):
            return None
        times = (figures.duration(each.median_us) for each in (case.baseline, case.candidate))
        verdict = self.words(case.verdict) if case.verdict and case.verdict != run.verdict else ""
        shown = joined((case.name, self.figure(k, run, " → ".join(times))), " ")
        return self.words("aside", text=shown, aside=verdict) if verdict else shown

    def setup(self, k: Dossier, run: Run) -> Markup:
        """How a run's set-up differs from the one that the document names."""
        own = setup_of(run)
        usual = setup_of(k.results[0].main.last.run) if k.results else Setup("", own.spec_hash)
        named = usual.environment.split(", ")
        parts = [each for each in own.environment.split(", ") if each not in named]
        if own.environment != usual.environment and not parts:
            parts = [own.environment]
        if own.spec_hash != usual.spec_hash:
            parts.append(self.words("spec-named", spec=own.spec_hash))
        return joined(parts, ", ")

    def patch(self, k: Dossier, attempt: Attempt) -> Markup:
        assert attempt.direction and attempt.direction.patch
        return self._link(self.words("patch"), k.kernel.folder / attempt.direction.patch)
