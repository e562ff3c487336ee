"""Status words, and the outcome that they add up to."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto

from ktui.model.memory import Outcome


class Weight(Enum):
    DECISION = auto()
    """What was done with the change: "reverted"."""
    FINDING = auto()
    """What was seen: "slower". It means a discard unless a decision says otherwise."""
    MARK = auto()


@dataclass(frozen=True)
class StatusWord:
    weight: Weight
    outcome: Outcome | None
    start: int
    end: int


def _words(english: str, chinese: str = "(?!)") -> str:
    return rf"(?<![a-z0-9_])(?:{english})(?![a-z0-9_])|{chinese}"


NO_GAIN = _words(
    r"(?:no|zero|without)[ _-](?:\w+ )?(?:gains?|improvements?|speed-?ups?|benefits?|effect|win"
    r"|change|difference)|(?:did|does)(?: not|n'?t) (?:help|work|improve|compile|pay off)"
    r"|not (?:any )?(?:faster|better|worth it|viable)|no (?:faster|better)|within (?:the )?noise",
    r"(?:无|没有?|未见)(?:明显|显著|任何|性能)*(?:收益|提升|效果|改善|加速|变化)|负收益|负优化|无效",
)
_VOCABULARY = (
    (Weight.FINDING, Outcome.DISCARD, NO_GAIN),
    (
        Weight.DECISION,
        Outcome.DISCARD,
        _words(
            r"revert(?:ed)?|reject(?:ed)?|discard(?:ed)?|drop(?:ped)?|abandon(?:ed)?|kill(?:ed)?"
            r"|roll(?:ed)?[ _-]?back|backed out|undone|scrapped|dead[ _-]ends?|no-go",
            "回退|回滚|撤销|撤回|还原|舍弃|放弃|丢弃|废弃|弃用|否决|拒绝|淘汰",
        ),
    ),
    (
        Weight.DECISION,
        Outcome.SHELVE,
        _words(
            r"shelved?|park(?:ed)?|defer(?:red)?|postponed?|paused|on[ _-]hold|blocked",
            "搁置|暂缓|暂停|推迟|延后|挂起",
        ),
    ),
    (
        Weight.DECISION,
        Outcome.KEEP,
        _words(
            r"kept|keep|accept(?:ed)?|adopt(?:ed)?|merged|landed|applied|shipped|retained",
            "保留|采纳|采用|合入|接受",
        ),
    ),
    (
        Weight.FINDING,
        Outcome.DISCARD,
        _words(
            r"crash(?:ed|es)?|fail(?:ed|s|ures?)?|slower|worse|regress(?:ed|ions?)|incorrect"
            r"|wrong(?: results?)?|(?:compile|build)[ _-]error|time[ _-]?out|timed out|oom",
            "失败|崩溃|变慢|更慢|变差|退化|劣化|超时|结果错误|精度不达标",
        ),
    ),
    (Weight.MARK, Outcome.KEEP, "[✅✔✓☑🟢👍]"),
    (Weight.MARK, Outcome.DISCARD, "[❌✗✘✖❎🔴👎🚫⛔💥↩⏪]"),
    (Weight.MARK, Outcome.SHELVE, "[⏸💤]"),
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
_OF_THE_OLD = re.compile(r" (?:the )?(?:baseline|original|old|previous)\b|原|旧|基线", re.I)
_AFTERWARDS = re.compile(r"\b(?:then|later)\b|->|→|后", re.IGNORECASE)
_OPPOSITE = {Outcome.KEEP: Outcome.DISCARD, Outcome.DISCARD: Outcome.KEEP}


def fold(text: str) -> str:
    """Text apart from its case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


def statuses_in(folded: str) -> list[StatusWord]:
    """Every status word with its negation. One that settles nothing has no outcome."""
    found = []
    for match in _STATUS.finditer(folded):
        assert match.lastindex
        weight, said, _ = _VOCABULARY[match.lastindex - 1]
        outcome: Outcome | None = said
        start = match.start()
        if weight is Weight.MARK:
            pass
        elif negation := _NEGATION.search(folded, max(start - 24, 0), start):
            outcome = _OPPOSITE.get(said) if weight is Weight.DECISION else None
            start = negation.start()
        elif (
            _NOT_YET.search(folded, max(start - 24, 0), start)
            or folded.startswith("?", match.end())
            or (said is Outcome.KEEP and _OF_THE_OLD.match(folded, match.end()))
        ):
            outcome = None
        found.append(StatusWord(weight, outcome, start, match.end()))
    return found


def outcomes_of(text: str) -> set[Outcome]:
    """What a status says: no outcome, one, or several that contradict each other."""
    folded = fold(text)
    found = [each for each in statuses_in(folded) if each.outcome]
    deciding = [each for each in found if each.weight is Weight.DECISION]
    if len(deciding) > 1 and _AFTERWARDS.search(folded, deciding[-2].end, deciding[-1].start):
        deciding = deciding[-1:]
    outcomes = {each.outcome for each in deciding or found if each.outcome}
    # A shelved change is reverted too.
    return outcomes - {Outcome.DISCARD} if Outcome.SHELVE in outcomes else outcomes


def without_statuses(folded: str) -> str:
    for status in reversed(statuses_in(folded)):
        folded = f"{folded[: status.start]} {folded[status.end :]}"
    return folded
