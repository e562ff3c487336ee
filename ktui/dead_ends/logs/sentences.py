"""Free text, such as a bullet or a heading, taken apart into direction, status and reason.

A status word counts only where it is said of the attempt: "Keep A in registers" keeps nothing.
"""

import re
from dataclasses import dataclass

from ktui.dead_ends.logs.statuses import (
    NO_GAIN,
    Weight,
    fold,
    outcomes_of,
    statuses_in,
    without_statuses,
)
from ktui.model.memory import Outcome

_FIGURE = r"(?<![a-z_=\d])[-+−~<>]?\d[\d.,]*\s?(?:%|[x×倍]|[µμumn]?s|[tg]flops|[gt]b/s)?(?![a-z\d])"
_FILLER = re.compile(
    rf"{_FIGURE}|\b(?:it|this|was|were|is|has|been|got|and|but|so|then|later|finally|tried|for now"
    r"|by|about|much|slightly|also|still|change|status|result|verdict|decision|outcome)\b"
    r"|已经?|被|了|后来?|最终|暂时|先|但是?|且|并|故|因此|所以|反而|约|代码|实测|性能|结论|状态|[\W_]"
)
_BOUNDARY = re.compile(
    r"\s+(?:-{1,2}|\|)\s+|\s*(?:—+|–(?!\d)|[，；：。（）【】！]|[,;:.!](?=\s|$))\s*|(?<!\w)[(\[]"
    r"|[)\]](?!\w)|\s*(?:→|-+>|=>)\s*(?=[^\d\s]|[\d.]+\s?%)"
)
_EXPLAINS = re.compile(
    r" ?(?:(?:because|due to|since|as|after|until|for now|in favou?r)\b|因|由于)"
)
_LEADS_UP = re.compile(r"(?:(?<!that )\b(?:and|but|so|then|was|were|got|been)|已经?|被|但)\s*$")
_DASH = re.compile(r"\s+(?:-{1,2}|–|\|)\s+|\s*—+\s*|\s+because\s+|。|(?<=\w{3})\.\s+(?=[A-Z])")
_MEASURE = re.compile(r"\d ?(?:%|[x×](?!\d)|[µμumn]s\b|\w+/s\b|[tg]flop)")
_COLON = re.compile(r":\s+|：")
_CONDITION = re.compile(
    r"\b(?:reconsider|revisit|retry|re-?try|try again)(?: (?:it|this|only))?"
    r"(?: ?:| (?:if|when|once)\b:?| (?=(?:on|after|with)\b))\s*(?P<a>.+?)(?=[.;](?:\s|$)|$)"
    r"|(?:重新考虑的?条件|重试条件)[:：]\s*(?P<b>[^。；]+)"
    r"|(?<![^，；。：（\s])(?P<c>(?:如果|若|等|待|当)[^，；。]+?)，?[再可]+(?:重新考虑|重试|考虑|尝试|试)",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"(?:\[[xX]\]\s*|\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ T]\d\d:\d\d(?::\d\d)?)?|\d+(?:\.\d+)*[.、](?!\d)"
    r"|(?:exp(?:eriment)?|iter(?:ation)?|attempt|trial|round|step|try|run|version|[ver#])"
    r"[ .#_-]*\d+(?:\.\d+)*[a-z]?(?=\s*(?:[-–—:：.(（]|$))|(?:实验|尝试|版本)\s*\d+|第.{1,3}[轮次])"
    r"[\s\-–—:：.]*",
    re.IGNORECASE,
)
_GENERIC = re.compile(
    r"\b(?:ideas?|changes?|attempts?|experiments?|optimi[sz]ations?|directions?|approach(?:es)?"
    r"|things?|what|that|which|we|the|or|of|list|log|history|notes?|results|summary|so far)\b"
    r"|方向|方案|尝试|实验|优化|改动|手段|记录|日志|列表|总结|试过|的|与|和|及|项"
)
_WORKED = re.compile(r"\b(?:worked|works|wins|successful)\b|有效|成功")
_MARKS = re.compile("[✅✔✓☑🟢👍❌✗✘✖❎🔴👎🚫⛔💥↩⏪⏸💤]\ufe0f?")
_LOOSE_ENDS = " ,;:.-–—|，；：。"
_TRAILING = re.compile(rf"(?:[-=]>|\s>|[{re.escape(_LOOSE_ENDS)}(\[（【→=]){{1,20}}$")


@dataclass(frozen=True)
class LogSentence:
    direction: str
    status: str
    """The words that give the outcome, if any do."""
    reason: str
    reconsider_if: str


def read_sentence(text: str) -> LogSentence:
    text, condition = split_condition(text)
    marks = _MARKS.findall(text)
    text = without_label(" ".join(_MARKS.sub(" ", text).split()))
    said: list[str] = []
    start, end = 0, len(text)
    for first, last, following in _clauses(text):
        at = _status_at(text[first:last], opens=first <= start)
        if at is None:
            continue
        said.append(text[first + at : last])
        if not re.search(r"\w", text[start : first + at]):
            start = following
        else:
            end = min(end, first + at)
    end = start + _direction_length(text[start:end])
    if text[start:end].count("(") > text[start:end].count(")"):
        end = text.rindex("(", start, end)
    direction = without_label(_TRAILING.sub("", text[start:end]))
    after = start + len(text[start:end].rstrip("([（【"))
    reason = "; ".join(filter(None, map(_tidy, (text[:start], text[after:])))) or " ".join(marks)
    return LogSentence(direction.strip(), ", ".join([*marks, *said]), reason, condition)


def split_condition(text: str) -> tuple[str, str]:
    """The text without its "revisit if ...", and that condition."""
    match = _CONDITION.search(text)
    if not match:
        return text, ""
    condition = match["a"] or match["b"] or match["c"]
    before = text[: match.start()].rstrip(_LOOSE_ENDS)
    if condition.count(")") > condition.count("("):
        condition, closer = condition.rpartition(")")[0], ")"
        before = before[:-1] if before.endswith("(") else before + closer
    return (before + text[match.end() :]).strip(_LOOSE_ENDS), condition.strip()


def without_label(text: str) -> str:
    """The text without a leading date, number or "Experiment 7:"."""
    while label := _LABEL.match(text):
        text = text[label.end() :]
    return text


def names_something(text: str) -> bool:
    """Whether the text could be a direction, and is not only a figure, a number or a status."""
    folded = fold(without_label(text))
    if re.fullmatch(r"n/?a|none|(?=.*\d)[0-9a-f]{7,40}", folded):
        return False
    return bool(_FILLER.sub("", _GENERIC.sub(" ", without_statuses(folded))))


def group_outcome(title: str) -> Outcome | None:
    """The outcome of everything under a heading such as "Rejected ideas"."""
    folded = re.sub(r"^[\d.]+ ", "", fold(title))
    outside = re.sub(r"\(.*?\)", "", folded)
    if names_something(_WORKED.sub("", outside)):
        # "Changes that improved latency (applied)" is still about several.
        several = re.match(r"(?:changes|ideas|things|optimi[sz]ations|experiments) that\b", outside)
        if not several:
            return None
    if re.fullmatch(r"\W*(?:regressions?|failures?|timeout|crashes)\W*", outside):
        return None
    outcomes = outcomes_of(outside) or outcomes_of(folded)
    if _WORKED.search(without_statuses(outside)):
        outcomes.add(Outcome.KEEP)
    return outcomes.pop() if len(outcomes) == 1 else None


def _clauses(text: str) -> list[tuple[int, int, int]]:
    """Where each clause starts and ends, and where the next starts."""
    clauses, start = [], 0
    for boundary in _BOUNDARY.finditer(text):
        clauses.append((start, boundary.start(), boundary.end()))
        start = boundary.end()
    return [*clauses, (start, len(text), len(text))]


def _status_at(clause: str, opens: bool) -> int | None:
    """Where in the clause a status starts, if it holds one."""
    folded = fold(clause)
    found = statuses_in(folded)
    if not found:
        return None
    if not _FILLER.sub("", without_statuses(folded)):
        return 0
    first, last = found[0], found[-1]
    if not opens and not _FILLER.sub("", folded[: first.start]):
        past = re.search(r"(?:ed|kept|back)$", folded[: first.end])
        if _EXPLAINS.match(folded, first.end) or re.match(NO_GAIN, folded[first.start :]):
            return 0
        if past and first.weight is Weight.DECISION and first.outcome is not Outcome.KEEP:
            return 0
    ending = not _FILLER.sub("", folded[last.end :]) or _EXPLAINS.match(folded, last.end)
    for status in found if ending else ():
        word = folded[status.start : status.end]
        lead = _LEADS_UP.search(folded, 0, status.start)
        if lead or re.fullmatch(NO_GAIN, word) or (word.upper() in clause and word.isascii()):
            # Folding can change the length, so the place is counted from the end.
            tail = len(folded) - (lead.start() if lead else status.start)
            return max(len(clause.rstrip()) - tail, 0)
    return None


def _direction_length(text: str) -> int:
    if dash := _DASH.search(text, 1):
        text = text[: dash.start()]
    for colon in _COLON.finditer(text):
        # A colon may lead to the result, or from a place to the change: "GEMM2: wider tiles".
        words = re.findall(r"[!-~]+|[\u4e00-\u9fff]{1,2}", text[: colon.start()])
        after = fold(text[colon.end() :])
        if len(words) > 2 or (len(words) > 1 and (statuses_in(after) or _MEASURE.search(after))):
            return colon.start()
    return len(text)


def _tidy(part: str) -> str:
    part = part.strip(_LOOSE_ENDS.replace("-", "")).removeprefix("- ").removesuffix(" -")
    part = re.sub(r"^(?:and|but|because|→|->|=>)\s+", "", part)
    enclosed = re.fullmatch(r"[(\[（【]([^()\[\]（）]*)[)\]）】]", part)
    return (enclosed[1] if enclosed else part).strip()
