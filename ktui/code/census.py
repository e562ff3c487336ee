"""Counting a kernel's instructions by what they do."""

import re
from collections import Counter
from collections.abc import Iterable

from ktui.model.code import Instruction, opcode_of
from ktui.model.code_change import ACCESS_BITS, access_name

_ACCESSES = {
    "LDG": "load",
    "LD": "load",
    "STG": "store",
    "ST": "store",
    "LDS": "shared_load",
    "STS": "shared_store",
    "LDGSTS": "async_copy",
}
_KINDS = {
    "local": ("LDL", "STL"),
    "matrix_moves": ("LDSM", "STSM"),
    "tma": ("UTMALDG", "UTMASTG", "UTMAREDG", "UTMAPF", "UBLKCP", "UBLKRED", "UBLKPF"),
    "barriers": ("BAR", "UCGABAR_WAIT"),
    "mbarriers": ("SYNCS", "ARRIVES"),
    "tensor_memory": ("LDTM", "STTM"),
    "atomics": ("ATOM", "ATOMG", "ATOMS", "RED", "REDG"),
    "shuffles": ("SHFL",),
    "special_functions": ("MUFU",),
    "fp64": ("DADD", "DMUL", "DFMA", "DSETP", "DMNMX"),
    "calls": ("CALL",),
}
_KIND_OF = {mnemonic: kind for kind, mnemonics in _KINDS.items() for mnemonic in mnemonics}
_DIVIDES = re.compile(r"_(?:div|rem|(?:dbl)?rcp)_")
_NEVER = "@!PT "


def kind_of(text: str) -> str | None:
    """The name under which an instruction is counted, such as `load_128` or `barriers`."""
    if text.startswith(_NEVER):
        return None  # ptxas uses loads that never run as delays.
    mnemonic, *modifiers = opcode_of(text).split(".")
    if mnemonic in _ACCESSES:
        sizes = {modifier.lstrip("US") for modifier in modifiers}
        bits = next((bits for bits in ACCESS_BITS if str(bits) in sizes), 32)
        return access_name(_ACCESSES[mnemonic], bits)
    if mnemonic.endswith("MMA"):
        # A product into no registers only ends a group of them.
        return None if "gdesc[URZ]" in text else "tensor_core"
    if mnemonic == "CALL" and _DIVIDES.search(text):
        return "divisions"
    return _KIND_OF.get(mnemonic)


def census(instructions: Iterable[Instruction]) -> dict[str, int]:
    """How many instructions there are, in all and of each kind. A loop's body counts once."""
    counts: Counter[str] = Counter()
    for instruction in instructions:
        counts["instructions"] += 1
        if kind := kind_of(instruction.text):
            counts[kind] += 1
    return dict(counts)
