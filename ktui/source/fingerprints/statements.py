"""Source as statements in which a local has no name, whatever its language."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Local:
    """A parameter or a local variable, known by its identity and not by its name."""

    position: int | None = None
    """Its place among the function's parameters, if it is one."""


Token = str | Local
Names = Mapping[str, Local]
Labels = Mapping[Local, str]


@dataclass(frozen=True, eq=False)
class CanonicalStatement:
    """A statement as tokens, with the locals that it sets and the header of its block."""

    tokens: Sequence[Token]
    sets: Sequence[Local] = ()
    parent: "CanonicalStatement | None" = None

    @property
    def locals(self) -> list[Local]:
        """The locals that it names, in order and with repeats."""
        return [token for token in self.tokens if isinstance(token, Local)]

    @property
    def depth(self) -> int:
        """How many blocks it lies in."""
        return self.parent.depth + 1 if self.parent else 0

    def spell(self, labels: Labels) -> str:
        """Its text, with each local's label. A local without one is `$`."""
        words = (each if isinstance(each, str) else labels.get(each, "$") for each in self.tokens)
        return f"{self.depth} {' '.join(words)}"


Functions = dict[str, list[CanonicalStatement]]
