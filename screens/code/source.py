"""A kernel's source files as one list of rows."""

from rich.text import Text

from ktui.code.view import KernelCode
from ktui.display import code as display
from ktui.display import words
from ktui.display.words import plain
from ktui.model.code import SourceLine


class SourceRows:
    """Every line of the files that a kernel was made from. Line 0 of a file is its heading."""

    def __init__(self, code: KernelCode) -> None:
        self.code = code
        self._gutters = {
            is_roomy: display.Gutter(code.costs, is_roomy) for is_roomy in (True, False)
        }
        self.is_roomy = False
        self.places: list[SourceLine] = []
        self._texts: list[Text] = []
        sources = code.listing.sources
        for file, text in sources.items():
            lines = [plain(file, f"bold {words.ACCENT}"), *display.highlighted(file, text)]
            first = 0 if len(sources) > 1 else 1
            self.places += (SourceLine(file, number) for number in range(first, len(lines)))
            self._texts += lines[first:]
        self._indices = {place: index for index, place in enumerate(self.places)}
        self._number_cells = len(str(max((place.line for place in self.places), default=0)))

    def index_of(self, place: SourceLine | None) -> int:
        """The row of a line, or the first row for one that is not there."""
        return self._indices.get(place, 0) if place else 0

    def parts(self, index: int) -> tuple[Text, Text]:
        """A row's gutter with its number, and its text."""
        place = self.places[index]
        number = plain(f"{place.line or '':>{self._number_cells}} ", words.QUIET)
        return self._gutters[self.is_roomy].of(place) + number, self._texts[index]
