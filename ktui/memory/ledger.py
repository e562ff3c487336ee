"""A digest of each decision, kept beside the memory file, to notice one that is later changed.

It guards against slips, not forgery. Its lines stand alone, so git may merge them as a union.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ktui.memory.store import read_memory
from ktui.model.ids import ID_PATTERN
from ktui.model.memory import Decision, Memory
from ktui.storage import files

NAME = "decisions.ledger"
BLANK = f"# ktui ledger, format {files.FORMAT}. It notices changes to past decisions.\n"
_FORMAT = re.compile(r"ktui ledger, format (\d{1,9})\b")
_LINE = re.compile(rf"^({ID_PATTERN}) (\w+)", re.MULTILINE)
_DELETED = "deleted"
_DIGEST_DIGITS = 16


@dataclass(frozen=True)
class Alteration:
    """A past decision that is not as it was recorded. `decision` is None if it was deleted."""

    id: str
    decision: Decision | None


def digest(decision: Decision | None) -> str:
    """A short hash of what a decision says.

    Wrapping, labels, their order and remarks added under it do not count.
    """
    if decision is None:
        return _DELETED
    values = [value for _, value in decision.fields] or [decision.notes]
    said = sorted("".join(each.split()) for each in (decision.title, *values) if each)
    meant = [decision.outcome or "", decision.voids or "", decision.run or ""]
    return hashlib.sha256("\n".join([*meant, *said]).encode()).hexdigest()[:_DIGEST_DIGITS]


class Ledger:
    """The digests that were recorded of a kernel's decisions.

    Change it only under the memory file's lock.
    """

    def __init__(self, memory_path: Path) -> None:
        self.path = memory_path.with_name(NAME)
        self._memory_path = memory_path
        self._text = files.read_text(self.path) if self.path.exists() else BLANK
        if version := _FORMAT.search(self._text):
            files.check_format(self.path, int(version[1]))
        self._digests: dict[str, set[str]] = defaultdict(set)
        for decision_id, recorded in _LINE.findall(self._text):
            self._digests[decision_id].add(recorded)

    def alterations(self) -> list[Alteration]:
        """The decisions that were changed or deleted, and have been neither accepted nor voided."""
        # Read after the ledger, as it is written before it: a new decision never looks deleted.
        memory = read_memory(self._memory_path)
        changed = [
            Alteration(decision.id, decision)
            for decision in memory.decisions
            if decision.id not in memory.voided and self._differs(decision.id, decision)
        ]
        present = {decision.id for decision in memory.decisions}
        deleted = [
            Alteration(decision_id, None)
            for decision_id in self._digests
            if decision_id not in present and self._differs(decision_id, None)
        ]
        return changed + deleted

    def _differs(self, decision_id: str, decision: Decision | None) -> bool:
        return decision_id in self._digests and digest(decision) not in self._digests[decision_id]

    def record(self, memory: Memory) -> None:
        """Add the decisions that it lacks, those written by hand too."""
        new = (each for each in memory.decisions if each.id and each.id not in self._digests)
        self._add(f"{each.id} {digest(each)}" for each in new)

    def accept(self, alterations: Iterable[Alteration], remark: str) -> None:
        """Record these decisions as they stand, so that they are no longer reported."""
        self._add(f"{each.id} {digest(each.decision)} {remark}" for each in alterations)

    def withdraw(self, decision_id: str) -> None:
        """Drop a decision whose step was undone, and so was never made."""
        if decision_id in self._digests:
            line = re.compile(rf"^{re.escape(decision_id)} .*\n?", re.MULTILINE)
            files.write_atomically(self.path, line.sub("", self._text))

    def _add(self, lines: Iterable[str]) -> None:
        if added := "".join(f"{line}\n" for line in lines):
            files.write_atomically(self.path, self._text.removesuffix("\n") + "\n" + added)
