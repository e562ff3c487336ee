"""What each side ran: the same code or not, its pinned configs, and its clock and power."""

from collections.abc import Iterator

from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model import figures
from ktui.model.code_change import CodeChange
from ktui.model.code_words import change_in_words
from ktui.model.gate import Side
from ktui.model.launch import Pin
from ktui.model.run import CaseResult, Run

_PINS_SHOWN = 4


def what_ran(run: Run) -> list[Text]:
    """Lines on what the sides ran. The representative case's configs come first."""
    lines = []
    if same_code := figures.same_code(run):
        lines.append(plain(same_code, words.QUIET))
    lines += filter(None, map(_clock_and_power, run.cases))
    cases = sorted(run.cases, key=lambda case: not case.representative)
    pins = [line for case in cases for line in _pins(case)]
    lines += pins[:_PINS_SHOWN]
    if hidden := len(pins[_PINS_SHOWN:]):
        more = tr("More configs in the run's report: {count}.", count=hidden)
        lines.append(plain(more, words.QUIET))
    return [joined(plain("·", words.QUIET), line) for line in lines]


def change_lines(change: CodeChange | None) -> Text:
    """What an edit did to the machine code, in the reader's language."""
    if change is None:
        return Text()
    style = words.QUIET if change.same_code is None else ""
    return joined(*(plain(line, style) for line in change_in_words(change)), between="\n")


def code_change(run: Run) -> Text:
    """The same with a label, for a run that has it."""
    lines = change_lines(run.code_change)
    return joined(plain(tr("Machine code"), words.QUIET), lines, between="  ") if lines else lines


def _clock_and_power(case: CaseResult) -> Text | None:
    old, new = figures.draw(case.baseline_ran), figures.draw(case.candidate_ran)
    if not (old and new):
        return None
    return joined(
        plain(f"{case.name}:", "bold"),
        plain(Side.BASELINE.word, words.BASELINE),
        plain(f"{old};"),
        plain(Side.CANDIDATE.word, words.CANDIDATE),
        plain(new),
    )


def _pins(case: CaseResult) -> Iterator[Text]:
    """The candidate's configs, and the baseline's where they are others."""
    old = case.baseline_ran.pins if case.baseline_ran else ()
    new = case.candidate_ran.pins if case.candidate_ran else ()
    choices = {(pin.kernel, pin.config) for pin in new}
    only_old = [pin for pin in old if (pin.kernel, pin.config) not in choices]
    for pin in only_old:
        yield _pin(case, pin, plain(Side.BASELINE.word, words.BASELINE))
    for pin in new:
        is_shared = any((pin.kernel, pin.config) == (each.kernel, each.config) for each in old)
        is_labelled = case.baseline_ran is not None and not is_shared
        yield _pin(case, pin, plain(Side.CANDIDATE.word, words.CANDIDATE) if is_labelled else None)


def _pin(case: CaseResult, pin: Pin, side: Text | None) -> Text:
    choice = tr("pinned, of {count} configs:", count=pin.configs)
    name = plain(f"{case.name}:", "bold")
    return joined(name, side, plain(pin.kernel), plain(choice, words.QUIET), plain(pin.config))
