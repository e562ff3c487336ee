"""The launches in a kernel_details.csv or an op_summary, one at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from unicodedata import normalize

import msgspec

from ktui.errors import InputError
from ktui.language import tr, translatable
from ktui.model.profile import Format
from ktui.profiles.numbers import Notation, NumberError
from ktui.profiles.opening import OnBytesRead, open_lines
from ktui.profiles.tables import delimiter_of, header_cells, numbered_rows

_NAME, _TYPE, _CORE = ("opname", "name"), ("optype", "type"), ("acceleratorcore", "tasktype")
_TENSORS = [
    side + part for side in ("input", "output") for part in ("shapes", "datatypes", "formats")
]
_DURATION = re.compile(r"(?:task)?duration[(\[](?P<unit>[uμnm]?s)[)\]]")
_MICROSECONDS = {"ns": 1e-3, "us": 1.0, "μs": 1.0, "ms": 1e3, "s": 1e6}
# The pipe counters have one ratio. The arithmetic counters have one for each data type.
_PIPE_MAC_RATIO = re.compile("(aic)?mac(exe)?ratio")
_TYPED_MAC_RATIO = re.compile(r"(aic)?mac(fp|int)\d+ratio")
_SUM_LABELS = {"total", "sum", "grand total", "合计", "总计", "汇总"}
_SAMPLED_ROWS = 200
_NO_MODEL = str(2**32 - 1)
_COMMUNICATION = {"HCCL", "COMMUNICATION"}
_ON_THE_CORES = re.compile("AI_CORE|AI_VECTOR_CORE|MIX_AI[CV]")
_EXACT_TIME = re.compile(r"[0-9]{1,16}(?:[.,][0-9]+)?")

_NOT_A_LAUNCH = translatable("Rows skipped as not launches: {count}, the first on line {line}.")
_RAGGED = translatable(
    "Rows whose cells do not match the header, and may be shifted: {count}, "
    "the first on line {line}."
)
_UNTIMED = translatable(
    "Launches without a duration, left out of the time: {count}, the first on line {line}."
)


class AscendLaunch(msgspec.Struct, frozen=True, gc=False):
    """One row of a table."""

    line: int
    name: str
    duration_us: float | None
    cells: list[str]


class Columns:
    """Where each column is. An absent one is at -1, where every row gets an empty cell."""

    def __init__(self, titles: Sequence[str]) -> None:
        self.titles = list(titles)
        self._keys = [re.sub(r"[\s_]", "", normalize("NFKC", title)).casefold() for title in titles]
        self.name = self._find(*_NAME)
        self.type = self._find(*_TYPE)
        self.core = self._find(*_CORE)
        self.device = self._find("deviceid")
        self.stream = self._find("streamid")
        self.start_us = self._find("starttime(us)", "taskstarttime(us)")
        self.model = self._find("modelid")
        self.hf32 = self._find("hf32eligible")
        self.tensors = [self._find(key) for key in _TENSORS]
        self.duration = next(iter(self._matching(_DURATION)), -1)
        self.mac_ratios = self._matching(_PIPE_MAC_RATIO)[:1] or self._matching(_TYPED_MAC_RATIO)
        self.ratios = self._matching(re.compile(".*ratio"))

    def _find(self, *keys: str) -> int:
        return next((self._keys.index(key) for key in keys if key in self._keys), -1)

    def _matching(self, pattern: re.Pattern[str]) -> list[int]:
        return [index for index, key in enumerate(self._keys) if pattern.fullmatch(key)]

    @property
    def are_ascend(self) -> bool:
        """Whether these are the columns of a table of launches."""
        known = [self.name, self.type, self.core, self.tensors[0]]
        return self.duration >= 0 and sum(index >= 0 for index in known) >= 2

    @property
    def format(self) -> Format:
        is_summary = self._find("opname", "optype") >= 0
        return Format.ASCEND_SUMMARY if is_summary else Format.ASCEND_DETAILS

    @property
    def unit_us(self) -> float:
        """The microseconds in the unit of the duration's column."""
        match = _DURATION.fullmatch(self._keys[self.duration])
        assert match
        return _MICROSECONDS[match["unit"]]


def is_header(line: str) -> bool:
    """Whether the line heads a table of launches."""
    return "duration" in line.lower() and Columns(header_cells(line)).are_ascend


class Table:
    """An open table, whose launches can be gone through once. Then its notes are complete."""

    def __init__(self, path: Path, header: str, header_line: int, lines: Iterator[str]) -> None:
        self.path = path
        self.columns = columns = Columns(header_cells(header))
        self.operator_cells = itemgetter(columns.type, *columns.tensors)
        delimiter = delimiter_of(header)
        rows = numbered_rows(path, lines, delimiter, header_line + 1)
        first = list(islice(rows, _SAMPLED_ROWS))
        self._rows = chain(first, rows)
        # A spreadsheet may convert some columns and leave the others as text.
        default = "." if delimiter == "," else None
        self._ratios = Notation.of(_cells_in(first, columns.ratios), default)
        self._durations = Notation.of(
            _cells_in(first, [columns.duration]), self._ratios.decimal_mark
        )
        self._oddities: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}

    def __iter__(self) -> Iterator[AscendLaunch]:
        columns, found = self.columns, False
        width, unit_us = len(columns.titles), columns.unit_us
        for line, cells in self._rows:
            size = len(cells)
            cells += [""] * max(1, width + 1 - size)
            name = cells[columns.name].strip() or cells[columns.type].strip()
            if size <= columns.duration or not self._is_launch(name, cells):
                if any(map(str.strip, cells)):
                    self._notice(_NOT_A_LAUNCH, line)
                continue
            if size < width or (size > width and any(cells[width:])):
                self._notice(_RAGGED, line)
                self._drop_unreadable_ratios(cells)
            try:
                duration = self._durations.read(cells[columns.duration])
            except NumberError as error:
                raise self._error(line, columns.duration, str(error)) from None
            if duration is None:
                self._notice(_UNTIMED, line)
            elif duration < 0:
                raise self._error(line, columns.duration, tr("A duration cannot be negative."))
            found = True
            duration_us = None if duration is None else duration * unit_us
            yield AscendLaunch(line, name, duration_us, cells)
        if not found:
            raise InputError(tr("{path} has an Ascend header, but no launches.", path=self.path))

    def _is_launch(self, name: str, cells: list[str]) -> bool:
        """Whether it is a launch, and not a repeated header or a spreadsheet's sum."""
        columns = self.columns
        if cells[columns.type] or cells[columns.core]:
            return cells[columns.duration].strip() != columns.titles[columns.duration]
        return bool(name) and name.casefold() not in _SUM_LABELS

    def _drop_unreadable_ratios(self, cells: list[str]) -> None:
        for column in self.columns.ratios:
            try:
                self.ratio(0, cells[column], column)
            except InputError:
                cells[column] = ""

    def is_in_a_graph(self, launch: AscendLaunch) -> bool:
        """Whether the launch belongs to a model, which is what CANN calls a graph."""
        model = launch.cells[self.columns.model].strip()
        return model.isdecimal() and model != _NO_MODEL

    def uses_hf32(self, launch: AscendLaunch) -> bool:
        """Whether the launch multiplies its FP32 operands as HF32."""
        return launch.cells[self.columns.hf32].strip().upper() == "YES"

    def is_communication(self, launch: AscendLaunch) -> bool:
        """Whether the launch is a collective, and no kernel."""
        return launch.cells[self.columns.core].strip() in _COMMUNICATION

    def start_on_the_cores_us(self, launch: AscendLaunch) -> float | None:
        """When a launch on the AI cores started, unless a spreadsheet has rounded that away."""
        if not _ON_THE_CORES.fullmatch(launch.cells[self.columns.core].strip()):
            return None
        text = launch.cells[self.columns.start_us].strip()
        return float(text.replace(",", ".")) if _EXACT_TIME.fullmatch(text) else None

    def mac_ratio(self, launch: AscendLaunch) -> float | None:
        """The share of the launch's time in which the cube multiplied, if the file says."""
        total = None
        for column in self.columns.mac_ratios:
            if (ratio := self.ratio(launch.line, launch.cells[column], column)) is not None:
                total = ratio if total is None else round(total + ratio, 9)
        return total

    def ratio(self, line: int, text: str, column: int) -> float | None:
        """The ratio in a cell, which may be written as a percentage."""
        try:
            if "%" in text:
                percent = self._ratios.read(text.strip().removesuffix("%"))
                return None if percent is None else round(percent / 100, 9)
            return self._ratios.read(text)
        except NumberError as error:
            raise self._error(line, column, str(error)) from None

    def _error(self, line: int, column: int, message: str) -> InputError:
        return InputError(f"{self.path}:{line}: {self.columns.titles[column]}: {message}")

    def _notice(self, oddity: str, line: int) -> None:
        self._oddities[oddity] += 1
        self._first_lines.setdefault(oddity, line)

    @property
    def notes(self) -> list[str]:
        """A sentence for each kind of odd row that was met."""
        return [
            tr(oddity, count=count, line=self._first_lines[oddity])
            for oddity, count in self._oddities.items()
        ]


def _cells_in(rows: list[tuple[int, list[str]]], columns: list[int]) -> list[str]:
    return [cells[column] for _, cells in rows for column in columns if column < len(cells)]


@contextmanager
def open_table(path: Path, progress: OnBytesRead | None = None) -> Iterator[Table]:
    """Open the table of launches in a file, below whatever lines come before its header."""
    with open_lines(path, progress) as lines:
        for number, line in enumerate(lines, start=1):
            if is_header(line):
                yield Table(path, line, number, lines)
                return
    raise InputError(
        tr(
            "{path} is not an Ascend table of launches: no line has the columns Name, Type and "
            "Duration(us). Give kernel_details.csv or op_summary_*.csv.",
            path=path,
        )
    )
