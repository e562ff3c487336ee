"""Writing a kernel's document, the notes on its techniques, and their index."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ktui.dead_ends.matching.index import Recall
from ktui.dead_ends.recall import TEAM_TECHNIQUES
from ktui.documents.dossier import Dossier
from ktui.documents.file_updates import FileUpdate, language_of, on_disk, page_draft, plot_draft
from ktui.documents.gathering import gather
from ktui.documents.pages import DocumentSet
from ktui.documents.places import Places
from ktui.documents.questions import ContractQuestion, open_questions
from ktui.errors import InputError, Refusal
from ktui.language import Language, current_language, tr
from ktui.loop.state import KernelState
from ktui.project.config import Kernel, inside, load_project
from ktui.project.repository import Repository
from ktui.storage import files
from ktui.techniques.catalogue import load_catalogue
from ktui.techniques.technique import Catalogue


@dataclass(frozen=True)
class Plan:
    """The whole set, the kernel's own document first. Nothing is written yet."""

    kernel: Kernel
    language: Language
    drafts: tuple[FileUpdate, ...]
    warnings: tuple[str, ...]
    questions: tuple[ContractQuestion, ...]

    @property
    def changed(self) -> tuple[FileUpdate, ...]:
        return tuple(draft for draft in self.drafts if draft.is_changed)

    def name(self, draft: FileUpdate) -> str:
        return str(draft.path.relative_to(self.kernel.root))

    @property
    def notices(self) -> tuple[str, ...]:
        of_files = (f"{self.name(d)}: {notice}" for d in self.drafts for notice in d.notices)
        return (*self.warnings, *of_files)


def plan(kernel: Kernel, language: Language | None = None) -> Plan:
    """Without `language`, each document stays in its own, and a new one follows the kernel's."""
    places = Places(kernel.root)
    catalogue = load_catalogue(kernel.root / TEAM_TECHNIQUES)
    dossiers, warnings = _dossiers(kernel, catalogue)
    own = dossiers[kernel.name]
    documented = (name for name in dossiers if places.document(name).is_file())
    # A note stays when its last use goes, as other documents may still link to it.
    noted = (t for t in catalogue.techniques if t in own.techniques or language_of(places.note(t)))
    library = DocumentSet(
        places,
        catalogue,
        [*dossiers.values()],
        frozenset({own.name, *documented}),
        frozenset(noted),
    )
    usual = language or language_of(places.document(own.name)) or current_language()
    drafts = [
        draft
        for draft in _drafts(library, own, usual, is_chosen=language is not None)
        if draft.before is not None or draft.after
    ]
    for draft in drafts:
        inside(kernel.root, str(draft.path.relative_to(kernel.root)))
    if own.anatomy is None:
        warnings.append(
            tr("{file} could not be parsed, so there is no skeleton.", file=kernel.file)
        )
    return Plan(kernel, usual, tuple(drafts), tuple(warnings), open_questions(own))


def _drafts(
    library: DocumentSet, own: Dossier, usual: Language, is_chosen: bool
) -> Iterator[FileUpdate]:
    """The kernel's own set, and those of other kernels' notes that are out of date."""
    places = library.places

    def language_for(path: Path, is_own: bool = True) -> Language:
        present = language_of(path)
        return usual if present is None or (is_own and is_chosen) else present

    plots = library.plots(own, usual)
    yield page_draft(
        library.kernel_page(own, language_for(places.document(own.name)), filter(plots.get, plots))
    )
    for kind, svg in plots.items():
        yield plot_draft(places.plot(own.name, kind), svg)
    yield page_draft(library.index_page(language_for(places.index)))
    for technique in sorted(library.noted):
        is_own = technique in own.techniques
        draft = page_draft(
            library.note_page(technique, language_for(places.note(technique), is_own))
        )
        if is_own or draft.is_changed:
            yield draft


def _dossiers(kernel: Kernel, catalogue: Catalogue) -> tuple[dict[str, Dossier], list[str]]:
    """Every kernel of the project, by name, and a warning for each other that cannot be read."""
    recall = cache(lambda: Recall(catalogue, ()))
    found, warnings = {}, []
    for each in load_project(kernel.root).kernels:
        try:
            state = KernelState.of(each)
            found[each.name] = gather(
                state, catalogue, lambda idea: recall().lookup(idea).techniques
            )
        except InputError as error:
            if each.name == kernel.name:
                raise
            warnings.append(tr("{name} is left out of the notes. {why}", name=each.name, why=error))
    return found, warnings


def write(planned: Plan) -> tuple[FileUpdate, ...]:
    """Write what has changed, unless a file has been edited since it was read."""
    with files.locked(Repository(planned.kernel.root).git_path("ktui.lock")):
        for draft in planned.changed:
            if on_disk(draft.path) != draft.before:
                raise Refusal(
                    tr(
                        "{path} has changed since it was read. Nothing was written.",
                        path=draft.path,
                    )
                )
        # The kernel's document comes last, so that what it links to is there before it.
        for draft in reversed(planned.changed):
            if draft.after is None:
                with files.naming(draft.path):
                    draft.path.unlink()
            else:
                files.write_atomically(draft.path, draft.after)
    return planned.changed
