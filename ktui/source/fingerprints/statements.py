"""Source as statements in which a local has no name, whatever its language."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Local:
    position: int | None = None
    """Its place among the function's parameters, if it is one."""


Token = str | Local
Names = Mapping[str, Local]
Labels = Mapping[Local, str]


@dataclass(frozen=True, eq=False)
class CanonicalStatement:
    tokens: Sequence[Token]
    sets: Sequence[Local] = ()
    parent: "CanonicalStatement | None" = None

    @property
    def locals(self) -> list[Local]:
        return [token for token in self.tokens if isinstance(token, Local)]

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def spell(self, labels: Labels) -> str:
        words = (each if isinstance(each, str) else labels.get(each, "$") for each in self.tokens)
        return f"{self.depth} {' '.join(words)}"


Functions = dict[str, list[CanonicalStatement]]
