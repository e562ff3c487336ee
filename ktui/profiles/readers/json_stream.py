"""JSON read a value at a time, so that a trace never has to fit in memory.

Streaming parsers such as ijson refuse what profilers write: NaN, control characters in names,
a list that is never closed. The standard decoder takes these, and is in C as well.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.profiles.opening import check_record

_DECODE = json.JSONDecoder(strict=False).raw_decode
_TOKEN = re.compile(r"[^\s,:]")
_LOOKAHEAD = 256


class Damaged(InputError):
    """What comes next is not JSON."""


class JsonStream:
    """A position in JSON text that arrives in pieces. Commas and colons count as space."""

    def __init__(self, path: Path, chunks: Iterator[str]) -> None:
        self._path = path
        self._chunks = chunks
        self._text = ""
        self._at = 0
        self._lines_before = 0

    def peek(self) -> str:
        """The next character that is not a separator. Empty at the end."""
        while not (token := _TOKEN.search(self._text, self._at)):
            if not self._extend():
                return ""
        self._at = token.start()
        return token[0]

    def take(self, character: str) -> bool:
        """Step over `character` if it comes next."""
        found = self.peek() == character
        if found:
            self._at += 1
        return found

    def value(self) -> object:
        """Read the next value. Raises `Damaged` if there is none."""
        self.peek()
        while True:
            try:
                value, end = _DECODE(self._text, self._at)
            except json.JSONDecodeError as error:
                near_end = len(self._text) - error.pos < _LOOKAHEAD
                may_go_on = near_end or error.msg.startswith("Unterminated")
                if not (may_go_on and self._extend()):
                    raise self.damage(error.pos) from None
            except (RecursionError, ValueError):
                raise self.damage(self._at) from None
            else:
                # A number at the end of the text in hand may go on.
                if len(self._text) - end > _LOOKAHEAD or not self._extend():
                    self._at = end
                    return value

    def skip_value(self) -> None:
        """Step over the next value, a member at a time, as the whole may be too large to hold."""
        for opening, closing in ("[]", "{}"):
            if self.take(opening):
                while not self.take(closing):
                    self.value()
                return
        self.value()

    def skip_to(self, pattern: re.Pattern[str]) -> str | None:
        """Go on to the next match and return what was passed over. None if there is no match."""
        while not (found := pattern.search(self._text, self._at + 1)):
            if not self._extend():
                return None
        skipped, self._at = self._text[self._at : found.start()], found.start()
        return skipped

    def damage(self, position: int | None = None) -> Damaged:
        """The error for damage at `position`, or by default at the end of the text in hand."""
        line = self._lines_before + self._text.count("\n", 0, position) + 1
        return Damaged(f"{self._path}:{line}: {tr('the JSON is damaged or cut short here.')}")

    def _extend(self) -> bool:
        """Take in the next piece and drop what has been read. False at the end."""
        check_record(self._path, len(self._text) - self._at)
        if not (chunk := next(filter(None, self._chunks), "")):
            return False
        self._lines_before += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :] + chunk, 0
        return True
