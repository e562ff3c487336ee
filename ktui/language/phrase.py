"""A text that is kept in both languages, side by side."""

import msgspec

from ktui.language import Language, current_language


class Phrase(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One text in English and in Chinese. `str` gives it in the current language.

    In TOML it is a table: `name.en = "..."` and `name.zh = "..."`. A team's own catalogue may
    give only one of the two, which then stands for both.
    """

    en: str = ""
    zh: str = ""

    def __str__(self) -> str:
        if current_language() is Language.ZH:
            return self.zh or self.en
        return self.en or self.zh
