"""Status words, and the outcome that they add up to."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto

from ktui.model.memory import Outcome

KEEP_MARKS = "✅✔✓☑🟢👍"
DISCARD_MARKS = "❌✗✘✖❎🔴👎🚫⛔💥↩⏪"
SHELVE_MARKS = "⏸💤"


class StatusKind(Enum):
    """What a status word tells of an attempt."""

    DECISION = auto()
    """What was done with the change: "reverted"."""
    OBSERVATION = auto()
    """What was seen: "slower". It means a discard unless a decision says otherwise."""
    MARK = auto()
    """A tick, a cross or the like."""


@dataclass(frozen=True)
class StatusWord:
    """A status word in folded text. `start` takes in a negation before it."""

    kind: StatusKind
    outcome: Outcome | None
    """None where it settles nothing: "might be reverted", "not slower"."""
    start: int
    end: int


def _words(english: str, chinese: str) -> str:
    """A pattern for these words. Only the English ones need to stand apart."""
    return rf"(?<![a-z0-9_])(?:{english})(?![a-z0-9_])|{chinese}"


NO_GAIN = _words(
    r"(?:no|zero|without)[ _-](?:\w+ )?(?:gains?|improvements?|speed-?ups?|benefits?|effect|win"
    r"|change|difference)|(?:did|does)(?: not|n'?t) (?:help|work|improve|compile|pay off)"
    r"|not (?:any )?(?:faster|better|worth it|viable)|no (?:faster|better)|within (?:the )?noise",
    r"(?:无|没有?|未见)(?:明显|显著|任何|性能)*(?:收益|提升|效果|改善|加速|变化)|负收益|负优化|无效",
)
_VOCABULARY = (
    (StatusKind.OBSERVATION, Outcome.DISCARD, NO_GAIN),
    (
        StatusKind.DECISION,
        Outcome.DISCARD,
        _words(
            r"revert(?:ed)?|reject(?:ed)?|discard(?:ed)?|drop(?:ped)?|abandon(?:ed)?|kill(?:ed)?"
            r"|roll(?:ed)?[ _-]?back|backed out|undone|scrapped|dead[ _-]ends?|no-go",
            "回退|回滚|撤销|撤回|还原|舍弃|放弃|丢弃|废弃|弃用|否决|拒绝|淘汰",
        ),
    ),
    (
        StatusKind.DECISION,
        Outcome.SHELVE,
        _words(
            r"shelved?|park(?:ed)?|defer(?:red)?|postponed?|paused|on[ _-]hold|blocked",
            "搁置|暂缓|暂停|推迟|延后|挂起",
        ),
    ),
    (
        StatusKind.DECISION,
        Outcome.KEEP,
        _words(
            r"kept|keep|accept(?:ed)?|adopt(?:ed)?|merged|landed|applied|shipped|retained",
            "保留|采纳|采用|合入|接受",
        ),
    ),
    (
        StatusKind.OBSERVATION,
        Outcome.DISCARD,
        _words(
            r"crash(?:ed|es)?|fail(?:ed|s|ures?)?|slower|worse|regress(?:ed|ions?)|incorrect"
            r"|wrong(?: results?)?|(?:compile|build)[ _-]error|time[ _-]?out|timed out|oom",
            "失败|崩溃|变慢|更慢|变差|退化|劣化|超时|结果错误|精度不达标",
        ),
    ),
    (StatusKind.MARK, Outcome.KEEP, f"[{KEEP_MARKS}]"),
    (StatusKind.MARK, Outcome.DISCARD, f"[{DISCARD_MARKS}]"),
    (StatusKind.MARK, Outcome.SHELVE, f"[{SHELVE_MARKS}]"),
)
_STATUS = re.compile("|".join(f"({words})" for *_, words in _VOCABULARY), re.IGNORECASE)
_NEGATION = re.compile(
    r"(?:(?:\b(?:not|never|no|without|cannot)|\w*n['’]t)[ _-]+(?:(?:be|been|need to|any) )?"
    r"|(?:没有|没|不予|不再|不能|无需|不|未|无)(?:被|明显)?)$",
    re.IGNORECASE,
)
_NOT_YET = re.compile(
    r"(?:\b(?:may|might|could|should|will|to|if|whether|maybe|not yet) (?:be |we )?"
    r"|(?:是否|可能|考虑|待|暂未|尚未))$",
    re.IGNORECASE,
)
_LOOK_BEHIND_CHARACTERS = 24
# "Kept the baseline" does not keep the attempt.
_OLD_VERSION = re.compile(
    r" (?:the )?(?:baseline|original|old|previous)\b|原|旧|基线", re.IGNORECASE
)
_AFTERWARDS = re.compile(r"\b(?:then|later)\b|->|→|后", re.IGNORECASE)
_OPPOSITE = {Outcome.KEEP: Outcome.DISCARD, Outcome.DISCARD: Outcome.KEEP}


def fold(text: str) -> str:
    """The text in one case, width and spacing, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def statuses_in(folded: str) -> list[StatusWord]:
    """Every status word in the text, in order."""
    return [_in_context(match) for match in _STATUS.finditer(folded)]


def _in_context(match: re.Match[str]) -> StatusWord:
    """What a status word means with the words around it, which may negate it or leave it open."""
    assert match.lastindex
    kind, outcome, _ = _VOCABULARY[match.lastindex - 1]
    folded, (start, end) = match.string, match.span()
    if kind is StatusKind.MARK:
        return StatusWord(kind, outcome, start, end)
    look_from = max(start - _LOOK_BEHIND_CHARACTERS, 0)
    if negation := _NEGATION.search(folded, look_from, start):
        opposite = _OPPOSITE.get(outcome) if kind is StatusKind.DECISION else None
        return StatusWord(kind, opposite, negation.start(), end)
    is_open = _NOT_YET.search(folded, look_from, start) or folded.startswith("?", end)
    keeps_old_version = outcome is Outcome.KEEP and _OLD_VERSION.match(folded, end)
    if is_open or keeps_old_version:
        return StatusWord(kind, None, start, end)
    return StatusWord(kind, outcome, start, end)


def has_decision(text: str) -> bool:
    """Whether the text says what was done with a change, and not only what was seen."""
    return any(status.kind is StatusKind.DECISION for status in statuses_in(fold(text)))


def outcomes_of(text: str) -> set[Outcome]:
    """What a status says: no outcome, one, or several that contradict each other."""
    folded = fold(text)
    statuses = [status for status in statuses_in(folded) if status.outcome]
    decisions = [status for status in statuses if status.kind is StatusKind.DECISION]
    # In "kept, then reverted", the last word counts.
    if len(decisions) > 1 and _AFTERWARDS.search(folded, decisions[-2].end, decisions[-1].start):
        decisions = decisions[-1:]
    outcomes = {status.outcome for status in decisions or statuses if status.outcome}
    if Outcome.SHELVE in outcomes:
        # A shelved change is reverted too.
        outcomes.discard(Outcome.DISCARD)
    return outcomes


def without_statuses(folded: str) -> str:
    """The text with a space in place of each status word."""
    for status in reversed(statuses_in(folded)):
        folded = f"{folded[: status.start]} {folded[status.end :]}"
    return folded
