"""One line of plain words for a mnemonic of SASS, PTX or TTGIR, or for a reason to stall.

The words are in glossary.toml, whose first lines describe its layout.
"""

import re
import tomllib
from functools import cache
from pathlib import Path

import msgspec

from ktui.language.phrase import Phrase


class _Mnemonic(Phrase, frozen=True):
    """What an instruction does, and the groups of modifiers whose meaning is certain for it."""

    takes: tuple[str, ...] = ()


class _InstructionSet(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    mnemonics: dict[str, _Mnemonic]
    # By group, then by pattern.
    modifiers: dict[str, dict[str, Phrase]]


class _Stall(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    words: Phrase
    sentence: Phrase
    aliases: tuple[str, ...] = ()


class _Glossary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    colon: Phrase
    comma: Phrase
    types: dict[str, str]
    stalls: dict[str, _Stall]
    sass: _InstructionSet
    ptx: _InstructionSet
    ttgir: dict[str, Phrase]


def explain_sass(opcode: str) -> str | None:
    """Explain an opcode such as `LDG.E.128`, or return None if its mnemonic is unknown."""
    return _explain(opcode, _glossary().sass)


def explain_ptx(opcode: str) -> str | None:
    """Explain an opcode such as `ld.global.v4.f32`, or return None if its mnemonic is unknown."""
    return _explain(opcode, _glossary().ptx)


def explain_ttgir(operation: str) -> str | None:
    """Explain an operation such as `ttg.convert_layout`, or return None if it is unknown."""
    phrase = _glossary().ttgir.get(operation)
    if phrase is None:
        return None
    return str(phrase)


def stall_words(reason: str) -> str:
    """Say ncu's stall reason in at most 16 cells. An unknown one only loses its underscores."""
    stall = _find_stall(reason)
    if stall is None:
        return reason.replace("_", " ")
    return str(stall.words)


def explain_stall(reason: str) -> str | None:
    """Say what a stalled warp waits for and the usual cause, or None for an unknown reason."""
    stall = _find_stall(reason)
    if stall is None:
        return None
    return str(stall.sentence)


def _find_stall(reason: str) -> _Stall | None:
    for name, stall in _glossary().stalls.items():
        if reason == name or reason in stall.aliases:
            return stall
    return None


def _explain(opcode: str, instruction_set: _InstructionSet) -> str | None:
    parts = opcode.split(".")
    names = [name for name in instruction_set.mnemonics if _is_named(parts, name)]
    if not names:
        return None
    most_specific = max(names, key=lambda name: name.count("."))
    mnemonic = instruction_set.mnemonics[most_specific]

    known: dict[str, Phrase] = {}
    for group in mnemonic.takes:
        known.update(instruction_set.modifiers[group])
    details = _explain_modifiers(parts[1:], known)
    if not details:
        return str(mnemonic)
    glossary = _glossary()
    return f"{mnemonic}{glossary.colon}{str(glossary.comma).join(details)}"


def _is_named(parts: list[str], name: str) -> bool:
    """Whether an opcode is of this mnemonic, as `ld.volatile.shared::cta.b32` is of `ld.shared`."""
    first, *others = name.split(".")
    if first != parts[0]:
        return False
    unqualified = [part.partition("::")[0] for part in parts]
    return all(other in parts or other in unqualified for other in others)


def _explain_modifiers(parts: list[str], known: dict[str, Phrase]) -> list[str]:
    """The words for each known modifier, in the opcode's order."""
    details = []
    rest = ".".join(parts)
    while rest:
        words, rest = _take_modifier(rest, known)
        if words and words not in details:
            details.append(words)
    return details


def _take_modifier(modifiers: str, known: dict[str, Phrase]) -> tuple[str | None, str]:
    """The words for the first of these dotted modifiers, if it is known, and those that remain."""
    types = _glossary().types
    for pattern, phrase in known.items():
        match = _compiled(pattern).match(modifiers)
        if match:
            values = [types.get(value.lower(), value) for value in match.groups()]
            return str(phrase).format(*values), modifiers[match.end() :]
    return None, modifiers.partition(".")[2]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A modifier's pattern, which ends where a modifier does. SASS writes its types in capitals."""
    any_type = "|".join(_glossary().types)
    expanded = pattern.replace("<type>", f"((?i:{any_type}))")
    return re.compile(rf"(?:{expanded})(?:\.|$)")


@cache
def _glossary() -> _Glossary:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), _Glossary)
