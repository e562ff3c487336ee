"""From labelled values, a table's row or the fields under a heading, to an entry."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ktui.dead_ends.logs.columns import NAMING_ROLES, STATUS_ROLES, ColumnRole
from ktui.dead_ends.logs.entries import EntryOrSkipped, LogEntry, Skipped
from ktui.dead_ends.logs.filler import names_something
from ktui.dead_ends.logs.sentences import LogSentence, read_sentence, split_condition
from ktui.dead_ends.logs.statuses import KEEP_MARKS, fold, has_decision, outcomes_of
from ktui.language import tr
from ktui.model.memory import Outcome

_YES = re.compile(r"(?:yes|y|true|1)\b|[是✅✔✓]")
_NO = re.compile(r"(?:no|n|false|0)\b|[否❌✗✘]")
_BASELINE = re.compile(r"(?:initial |naive )?baseline(?: run| kernel| version)?|基线(?:版本)?|基准")
_UNDECIDED = re.compile(
    r"\W*(?:pending|todo|planned|wip|in progress|running|untested|not (?:yet )?tried|\[ \]"
    r"|待测|待定|待验证|进行中|未尝试)"
)
_BLANK = {"", "-", "–", "—", "/", "n/a", "na", "none", "null", "无"}
_SHORT_STATUS_CHARACTERS = 40
_REASON_CHARACTERS = 1000
_QUOTED_STATUS_CHARACTERS = 60


@dataclass(frozen=True)
class LabelledText:
    """A cell with its column's name, or a field with its label. An unknown label has no role."""

    role: ColumnRole | None
    label: str
    text: str


def read_attempt(
    line: int, values: Sequence[LabelledText], inherited: Outcome | None
) -> EntryOrSkipped:
    """Make an entry of one attempt's values, or say why they make none.

    `inherited` is the outcome that a heading above gives to whatever has none of its own.
    """
    values = [value for value in values if fold(value.text) not in _BLANK]
    naming = _naming_value(values)
    shown = naming.text if naming else " | ".join(value.text for value in values)
    statuses = _texts(values, ColumnRole.STATUS)
    names = _texts(values, ColumnRole.NAME)
    if any(_BASELINE.fullmatch(fold(text)) for text in (shown, *statuses, *names)):
        return Skipped(line, shown, tr("the baseline, not an attempt"))
    if any(_UNDECIDED.match(fold(text)) for text in statuses) or shown.startswith("[ ]"):
        return Skipped(line, shown, tr("not decided yet"))

    outcomes = _outcomes(values, inherited)
    if len(outcomes) > 1:
        return Skipped(line, shown, tr("its status words contradict each other"))
    if not outcomes and statuses:
        quoted = statuses[0][:_QUOTED_STATUS_CHARACTERS]
        return Skipped(line, shown, tr('unknown status "{status}"', status=quoted))
    if not outcomes:
        return Skipped(line, shown, tr("no status"))

    sentence = read_sentence(naming.text if naming else "")
    if not sentence.direction:
        return Skipped(line, shown, tr("it does not say what was tried"))
    others = [value for value in values if value is not naming]
    reason, condition = _reason_and_condition(sentence, others)
    kernel = _first(_texts(values, ColumnRole.KERNEL))
    return LogEntry(line, outcomes.pop(), sentence.direction, reason, condition, kernel)


def _texts(values: Sequence[LabelledText], role: ColumnRole) -> list[str]:
    return [value.text for value in values if value.role is role]


def _first(texts: Sequence[str]) -> str:
    return next(filter(None, texts), "")


def _naming_value(values: Sequence[LabelledText]) -> LabelledText | None:
    """The value that says what was tried."""
    for role in NAMING_ROLES:
        for value in values:
            if value.role is role and names_something(value.text):
                return value
    return None


def _reason_and_condition(sentence: LogSentence, others: Sequence[LabelledText]) -> tuple[str, str]:
    """Gather the rest of what the log says: words first, then figures under its own labels."""
    conditions = _texts(others, ColumnRole.CONDITION)
    reasons, figures = [], []
    remarks = [sentence.reason]
    for value in others:
        text, condition = split_condition(value.text)
        conditions.append(condition)
        if value.role is ColumnRole.REASON:
            reasons.append(text)
        elif value.role in (ColumnRole.NOTES, ColumnRole.STATUS):
            remarks.append(text)
        elif value.role is ColumnRole.NAME and not names_something(text):
            continue
        elif value.role not in (ColumnRole.CONDITION, ColumnRole.BOOKKEEPING):
            figures.append(f"{value.label}: {text}" if value.label else text)
    distinct = dict.fromkeys(filter(None, [*reasons, *remarks, *figures]))
    reason = "; ".join(distinct)
    if len(reason) > _REASON_CHARACTERS:
        reason = f"{reason[:_REASON_CHARACTERS]}…"
    return reason, _first([*conditions, sentence.reconsider_if])


def _outcomes(values: Sequence[LabelledText], inherited: Outcome | None) -> set[Outcome]:
    """What is stated, or else inherited, or else follows from what was seen: "3% slower"."""
    if stated := stated_outcomes(values):
        return stated
    if inherited:
        return {inherited}
    if _texts(values, ColumnRole.STATUS):
        # A status that is not understood, such as "pass", may well be a keep whatever was seen.
        return set()
    return outcomes_of(", ".join(map(_status_text, values)))


def stated_outcomes(values: Sequence[LabelledText]) -> set[Outcome]:
    """What the status fields say, or else a decision that the other text reports."""
    in_status = ", ".join(_status_text(value) for value in values if value.role in STATUS_ROLES)
    if outcomes := outcomes_of(in_status):
        return outcomes
    elsewhere = ", ".join(_status_text(value) for value in values if value.role not in STATUS_ROLES)
    return outcomes_of(elsewhere) if has_decision(elsewhere) else set()


def _status_text(value: LabelledText) -> str:
    """The part of a value that speaks of the outcome."""
    without_condition, _ = split_condition(value.text)
    folded = fold(without_condition)
    if value.role is ColumnRole.ANSWER:
        asked = value.label.removeprefix("是否").strip("?？ ")
        if _YES.match(folded):
            return asked
        if _NO.match(folded):
            return f"not {asked}"
    if value.role is ColumnRole.GATE:
        return re.sub(f"[{KEEP_MARKS}]", "", folded)
    if value.role in STATUS_ROLES and len(folded) <= _SHORT_STATUS_CHARACTERS:
        return read_sentence(value.text).status or folded.replace("_", " ")
    if value.role in (*STATUS_ROLES, ColumnRole.RESULT, ColumnRole.REASON):
        # The attempt is named elsewhere, so even the first clause is about it.
        return read_sentence(f"attempt: {value.text}").status
    if value.role in NAMING_ROLES:
        return read_sentence(value.text).status
    return ""
