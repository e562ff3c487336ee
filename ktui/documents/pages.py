"""The documents as ktui would write them today: a kernel's, a technique's, and the index."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from jinja2 import Environment, FunctionLoader, StrictUndefined

from ktui.documents import markup
from ktui.documents.citations import Citations
from ktui.documents.counters import main_findings
from ktui.documents.dossier import Dossier
from ktui.documents.places import Places
from ktui.documents.progress_plot import progress_plot
from ktui.documents.repeating import commands
from ktui.documents.roofline import roofline_plot
from ktui.documents.technique_notes import Note, read_note
from ktui.documents.wording import Words, template
from ktui.language import Language, speaking
from ktui.model import figures, ids
from ktui.storage import files
from ktui.techniques.technique import Catalogue

_BREAK = "\0"


@dataclass(frozen=True)
class Page:
    path: Path
    language: Language
    sections: Mapping[str, str]


@dataclass(frozen=True)
class DocumentSet:
    """A project's kernels. `documented` ones have a document; `noted` techniques, a note."""

    places: Places
    catalogue: Catalogue
    dossiers: Sequence[Dossier]
    documented: frozenset[str]
    noted: frozenset[str]

    @cached_property
    def notes(self) -> dict[str, Note]:
        techniques = (each for each in self.catalogue.techniques.values() if each.id in self.noted)
        return {each.id: read_note(each, self.dossiers) for each in techniques}

    def plots(self, dossier: Dossier, language: Language) -> dict[str, str | None]:
        """By kind. A plot that would have nothing to show is None."""
        words = Words(language)
        return {
            "progress": progress_plot(dossier.lineage, words),
            "roofline": roofline_plot(dossier.results[0], words) if dossier.results else None,
        }

    def kernel_page(self, dossier: Dossier, language: Language, plots: Iterable[str]) -> Page:
        drawn = {kind: self.places.plot(dossier.name, kind) for kind in plots}
        path = self.places.document(dossier.name)
        repeat = commands(dossier, Words(language))
        return self._page("kernel", path, language, k=dossier, plots=drawn, repeat=repeat)

    def note_page(self, technique: str, language: Language) -> Page:
        path = self.places.note(technique)
        return self._page("technique", path, language, note=self.notes[technique])

    def index_page(self, language: Language) -> Page:
        return self._page("index", self.places.index, language)

    def _page(self, kind: str, path: Path, language: Language, **subject: object) -> Page:
        words = Words(language)
        cite = Citations(path, words, self.places, self.catalogue, self.documented, self.noted)
        header = words("header", format=files.FORMAT, language=language.value)
        layout, link = _templates().get_template(f"{kind}.md.jinja"), partial(markup.link, path)
        with speaking(language):
            text = layout.render(
                subject, library=self, t=words, cite=cite, link=link, header=header
            )
        return Page(path, language, dict(_sections(text)))


def _section(name: str) -> markup.Markup:
    return markup.Markup(_BREAK + re.sub(r"[^\w.-]", "_", name) + _BREAK)


def _sections(text: str) -> Iterator[tuple[str, str]]:
    """Entries written by hand can lack an id or share one, so names are made unique."""
    parts, taken = text.split(_BREAK)[1:], set()
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        while name in taken:
            name += "_"
        taken.add(name)
        if body.strip():
            yield name, body


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FunctionLoader(template),
        undefined=StrictUndefined,
        finalize=markup.text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals.update(
        section=_section,
        code=markup.code,
        fence=markup.fence,
        opening=markup.opening,
        joined=markup.joined,
        first_sentence=lambda text: re.split(r"(?<=\w\w\.) |(?<=。)", text)[0],
        figures=figures,
        main_findings=main_findings,
        short=ids.short,
    )
    templates.filters["through"] = lambda value, function: function(value)
    return templates
