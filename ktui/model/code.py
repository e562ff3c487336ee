"""A kernel's machine code as ktui stores it, and what a profiler counted for each instruction."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

INSTRUCTION_BYTES = 16
"""From Volta on. Older cards' code is not read."""

_OPCODE = re.compile(r"\s*(?:@\S+\s+)?([\w.:]*)")


class CodeStage(StrEnum):
    """A form that a kernel takes on its way to the card, the last one first."""

    SASS = "sass"
    PTX = "ptx"
    TTGIR = "ttgir"


class SourceLine(NamedTuple):
    """A line, from 1, of a file that is named from the project's root."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


CallChain = tuple[SourceLine, ...]
"""The user's line that some code was made from, then the lines that it was inlined at."""


class CodeRow(NamedTuple):
    """A line of PTX or TTGIR."""

    text: str
    chain: CallChain = ()


class Instruction(NamedTuple):
    """An instruction of SASS. Other instructions are named by their index."""

    text: str
    chain: CallChain = ()
    waits_on: int = 0
    """The scoreboards that must clear before it issues, a bit each."""
    result_on: int | None = None
    """The scoreboard that stays set until its result has come."""
    operands_on: int | None = None
    """The one that stays set until it has read its operands."""
    targets: tuple[int, ...] = ()
    """Where it may branch to, or what it calls."""
    routine: int | None = None
    """The start of the subroutine that it is in, if it is not in the kernel's own body."""


def opcode_of(text: str) -> str:
    """The mnemonic with its modifiers, such as `LDG.E.128`, in a line of SASS or PTX."""
    found = _OPCODE.match(text)
    assert found
    return found[1]


def mnemonic_of(text: str) -> str:
    """The mnemonic alone, such as `LDG`."""
    return opcode_of(text).partition(".")[0]


def length_without_padding(mnemonics: Sequence[str]) -> int:
    """A function ends in a branch to itself and some NOPs, none of which ever runs."""
    length = len(mnemonics)
    while length and mnemonics[length - 1] == "NOP":
        length -= 1
    return length - 1 if length and mnemonics[length - 1] == "BRA" else length


@dataclass(frozen=True, kw_only=True)
class CodeFacts:
    """What is compared between two versions of a kernel."""

    architecture: str
    code: str
    """A hash of the instructions' bytes and of the binary's constant data, as in `Launch`."""
    text: str
    """A hash of the instructions as they are spelt."""
    outline: str
    """A hash of the instructions without the names of registers and labels."""
    counts: Mapping[str, int]
    """By the names in `ktui.code.census`. What the kernel has none of is left out."""
    opcodes: Mapping[str, int]


@dataclass(frozen=True)
class Listing:
    """One kernel's code at each stage, with the text of the files that it was made from."""

    name: str
    facts: CodeFacts
    sass: tuple[Instruction, ...]
    ptx: tuple[CodeRow, ...] = ()
    ttgir: tuple[CodeRow, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)

    def rows(self, stage: CodeStage) -> Sequence[CodeRow | Instruction]:
        """The code at one stage, which is empty if the binary did not come with it."""
        if stage is CodeStage.SASS:
            return self.sass
        return self.ptx if stage is CodeStage.PTX else self.ttgir


@dataclass(frozen=True, kw_only=True)
class InstructionCounts:
    """What ncu counted for one instruction. Sectors are global memory's; wavefronts, shared's."""

    stalls: Mapping[str, int] = field(default_factory=dict)
    """Its samples, by what the warp was waiting for. `selected` is a warp that was issuing."""
    executed: int = 0
    idle_threads: int = 0
    """The threads that sat out while their warp executed it."""
    sectors: int = 0
    excess_sectors: int = 0
    local_sectors: int = 0
    wavefronts: int = 0
    excess_wavefronts: int = 0


@dataclass(frozen=True)
class SampledKernel:
    """The counts of all launches of one binary. `texts` tells which binary that was."""

    name: str
    texts: tuple[str, ...]
    counts: tuple[InstructionCounts, ...]
