"""Telling words that name an attempt from those that name nothing: figures, numbering, filler."""

import re

from ktui.dead_ends.logs.statuses import fold, without_statuses

_UNIT = r"%|[x×倍]|[µμumn]?s|[tg]flops|[gt]b/s"
_FIGURE = rf"(?<![a-z_=\d])[-+−~<>]?\d[\d.,]*\s?(?:{_UNIT})?(?![a-z\d])"
_ENGLISH_FILLER = (
    "it|this|was|were|is|has|been|got|and|but|so|then|later|finally|tried|for now"
    "|by|about|much|slightly|also|still|change|status|result|verdict|decision|outcome"
)
_CHINESE_FILLER = (
    "已经?|被|了|后来?|最终|暂时|先|但是?|且|并|故|因此|所以|反而|约|代码|实测|性能|结论|状态"
)
_PUNCTUATION = r"[\W_]"
_FILLER = re.compile(rf"{_FIGURE}|\b(?:{_ENGLISH_FILLER})\b|{_CHINESE_FILLER}|{_PUNCTUATION}")

# Words for attempts in general, such as a section's title has.
_GENERIC = re.compile(
    r"\b(?:ideas?|changes?|attempts?|experiments?|optimi[sz]ations?|directions?|approach(?:es)?"
    r"|things?|what|that|which|we|the|or|of|list|log|history|notes?|results|summary|so far)\b"
    r"|方向|方案|尝试|实验|优化|改动|手段|记录|日志|列表|总结|试过|的|与|和|及|项"
)
_COMMIT_ID = r"(?=.*\d)[0-9a-f]{7,40}"
_PLACEHOLDER = re.compile(rf"n/?a|none|{_COMMIT_ID}")

_TICKED_BOX = r"\[[xX]\]\s*"
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ T]\d\d:\d\d(?::\d\d)?)?"
_LIST_NUMBER = r"\d+(?:\.\d+)*[.、](?!\d)"
_ENGLISH_SERIAL = (
    r"(?:exp(?:eriment)?|iter(?:ation)?|attempt|trial|round|step|try|run|version|[ver#])"
    r"[ .#_-]*\d+(?:\.\d+)*[a-z]?(?=\s*(?:[-–—:：.(（]|$))"
)
_CHINESE_SERIAL = r"(?:实验|尝试|版本)\s*\d+|第.{1,3}[轮次]"
_NUMBERING = re.compile(
    rf"(?:{_TICKED_BOX}|{_DATE}|{_LIST_NUMBER}|{_ENGLISH_SERIAL}|{_CHINESE_SERIAL})[\s\-–—:：.]*",
    re.IGNORECASE,
)


def is_filler(folded: str) -> bool:
    """Whether the text has nothing but figures, punctuation and words such as "it was then"."""
    return not _FILLER.sub("", folded)


def without_numbering(text: str) -> str:
    """The text without a leading date, number or "Experiment 7:"."""
    while numbering := _NUMBERING.match(text):
        text = text[numbering.end() :]
    return text


def names_something(text: str) -> bool:
    """Whether the text could be a direction, and is not only a figure, a number or a status."""
    folded = fold(without_numbering(text))
    if _PLACEHOLDER.fullmatch(folded):
        return False
    return not is_filler(_GENERIC.sub(" ", without_statuses(folded)))
