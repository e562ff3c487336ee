"""From labelled values, a table's row or the fields under a heading, to an entry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ktui.dead_ends.logs.columns import ColumnRole
from ktui.dead_ends.logs.entries import Found, LogEntry, Skipped
from ktui.dead_ends.logs.sentences import (
    LogSentence,
    names_something,
    read_sentence,
    split_condition,
)
from ktui.dead_ends.logs.statuses import Weight, fold, outcomes_of, statuses_in
from ktui.language import tr
from ktui.model.memory import Outcome

NAMING = (ColumnRole.DIRECTION, ColumnRole.DESCRIPTION, ColumnRole.NAME, ColumnRole.NOTES)
"""Where a direction is looked for, in this order."""

_YES = re.compile(r"(?:yes|y|true|1)\b|[是✅✔✓]")
_NO = re.compile(r"(?:no|n|false|0)\b|[否❌✗✘]")
_BASELINE = re.compile(r"(?:initial |naive )?baseline(?: run| kernel| version)?|基线(?:版本)?|基准")
_OPEN = re.compile(
    r"\W*(?:pending|todo|planned|wip|in progress|running|untested|not (?:yet )?tried|\[ \]"
    r"|待测|待定|待验证|进行中|未尝试)"
)
_BLANK = {"", "-", "–", "—", "/", "n/a", "na", "none", "null", "无"}
_SHORT_STATUS = 40
_LONGEST_REASON = 1000


@dataclass(frozen=True)
class LabelledText:
    role: ColumnRole | None
    label: str
    text: str


def read_record(line: int, values: Sequence[LabelledText], inherited: Outcome | None) -> Found:
    """`inherited` is the outcome that a heading above gives to whatever has none of its own."""
    values = [each for each in values if fold(each.text) not in _BLANK]
    naming = (each for role in NAMING for each in values if each.role is role)
    named = next((each for each in naming if names_something(each.text)), None)
    shown = named.text if named else " | ".join(each.text for each in values)
    stated = [each.text for each in values if each.role is ColumnRole.STATUS]
    tags = [each.text for each in values if each.role is ColumnRole.NAME]
    if any(_BASELINE.fullmatch(fold(text)) for text in (shown, *stated, *tags)):
        return Skipped(line, shown, tr("the baseline, not an attempt"))
    if any(_OPEN.match(fold(text)) for text in stated) or shown.startswith("[ ]"):
        return Skipped(line, shown, tr("not decided yet"))
    outcomes = stated_outcomes(values) or ({inherited} if inherited else _findings(values))
    if len(outcomes) > 1:
        return Skipped(line, shown, tr("its status words contradict each other"))
    if not outcomes and stated:
        return Skipped(line, shown, tr('unknown status "{status}"', status=stated[0][:60]))
    if not outcomes:
        return Skipped(line, shown, tr("no status"))
    sentence = read_sentence(named.text if named else "")
    if not sentence.direction:
        return Skipped(line, shown, tr("it does not say what was tried"))
    reason, condition = _reason_and_condition(sentence, [v for v in values if v is not named])
    kernel = next((each.text for each in values if each.role is ColumnRole.KERNEL), "")
    return LogEntry(line, outcomes.pop(), sentence.direction, reason, condition, kernel)


def _reason_and_condition(sentence: LogSentence, others: Sequence[LabelledText]) -> tuple[str, str]:
    """Words come first. Figures follow under the log's own labels."""
    conditions = [each.text for each in others if each.role is ColumnRole.CONDITION]
    reasons, remarks, figures = [], [sentence.reason], []
    for each in others:
        text, condition = split_condition(each.text)
        conditions.append(condition)
        if each.role is ColumnRole.REASON:
            reasons.append(text)
        elif each.role in (ColumnRole.NOTES, ColumnRole.STATUS):
            remarks.append(text)
        elif each.role is ColumnRole.NAME and not names_something(text):
            continue
        elif each.role not in (ColumnRole.CONDITION, ColumnRole.BOOKKEEPING):
            figures.append(f"{each.label}: {text}" if each.label else text)
    reason = "; ".join(dict.fromkeys(filter(None, [*reasons, *remarks, *figures])))
    if len(reason) > _LONGEST_REASON:
        reason = f"{reason[:_LONGEST_REASON]}…"
    return reason, next(filter(None, [*conditions, sentence.reconsider_if]), "")


def stated_outcomes(values: Sequence[LabelledText]) -> set[Outcome]:
    """What the status fields say, or else a decision that the other text reports."""
    statuses = [
        _status(each) for each in values if each.role in (ColumnRole.STATUS, ColumnRole.ANSWER)
    ]
    others = [
        _status(each) for each in values if each.role not in (ColumnRole.STATUS, ColumnRole.ANSWER)
    ]
    for said in (statuses, others):
        decided = any(each.weight is Weight.DECISION for each in statuses_in(fold(", ".join(said))))
        if (decided or said is statuses) and (outcomes := outcomes_of(", ".join(said))):
            return outcomes
    return set()


def _findings(values: Sequence[LabelledText]) -> set[Outcome]:
    if any(each.role is ColumnRole.STATUS for each in values):
        # A status that is not understood, such as "pass", may well be a keep in spite of them.
        return set()
    return outcomes_of(", ".join(_status(each) for each in values))


def _status(value: LabelledText) -> str:
    """The part of a value that speaks of the outcome."""
    text = fold(split_condition(value.text)[0])
    if value.role is ColumnRole.ANSWER and (_YES.match(text) or _NO.match(text)):
        word = value.label.removeprefix("是否").strip("?？ ")
        return word if _YES.match(text) else f"not {word}"
    if value.role is ColumnRole.GATE:
        return re.sub("[✅✔✓☑🟢👍]", "", text)
    if value.role in (ColumnRole.STATUS, ColumnRole.ANSWER) and len(text) <= _SHORT_STATUS:
        return read_sentence(value.text).status or text.replace("_", " ")
    if value.role in (ColumnRole.STATUS, ColumnRole.ANSWER, ColumnRole.RESULT, ColumnRole.REASON):
        # The attempt is named elsewhere, so even the first clause is about it.
        return read_sentence(f"attempt: {value.text}").status
    return read_sentence(value.text).status if value.role in NAMING else ""
