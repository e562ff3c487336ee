"""The documents' templates and phrases.

A document has a language of its own, which need not be the app's.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import resources

from ktui.documents import markup
from ktui.documents.markup import Markup
from ktui.language import Language
from ktui.language.phrase import Phrase


def template(name: str) -> str:
    folder = resources.files("ktui.memory_templates") / "documents"
    return (folder / name).read_text(encoding="utf-8")


@cache
def phrases() -> dict[str, dict[str, str]]:
    return tomllib.loads(template("wording.toml"))


@dataclass(frozen=True)
class Words:
    language: Language

    def plain(self, key: str, /, **values: object) -> str:
        """A phrase, filled in. With a `count` of 1, English takes the phrase's `one` form."""
        forms = phrases()[key]
        is_one = self.language is Language.EN and values.get("count") == 1
        return forms["one" if is_one and "one" in forms else self.language.value].format(**values)

    def __call__(self, key: str, /, **values: object) -> Markup:
        """The same as Markdown, in which the values stay text."""
        safe = {name: v if isinstance(v, int) else markup.text(v) for name, v in values.items()}
        return Markup(self.plain(key, **safe))

    def of(self, wording: Phrase) -> str:
        return (self.language is Language.ZH and wording.zh) or wording.en or wording.zh
