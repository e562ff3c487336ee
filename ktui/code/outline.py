"""Code without the names that a compiler makes up, so that two versions can be compared."""

import re
from collections.abc import Sequence

from ktui.model.code import INSTRUCTION_BYTES, CodeStage, Instruction, Listing, mnemonic_of

_REGISTER = re.compile(r"\b(U?[RP]|B|SB)\d+\b")
_ADDRESS = re.compile(r"0x[0-9a-f]+$")
_MADE_UP = {
    CodeStage.PTX: re.compile(r"(%[a-z]+|\$L__[A-Za-z]+)[\d_]+\b|[\w$]+(_param_\d+)"),
    CodeStage.TTGIR: re.compile(r"(%)[\w#.$-]+|(\^bb)\d+"),
}


def outline(listing: Listing, stage: CodeStage) -> list[str]:
    """Return each of a stage's rows without the numbers of its registers and labels."""
    if stage is CodeStage.SASS:
        return sass_outline(listing.sass)
    return [_MADE_UP[stage].sub(r"\1\2", row.text.strip()) for row in listing.rows(stage)]


def sass_outline(instructions: Sequence[Instruction]) -> list[str]:
    """The same for SASS, where a label is an address."""
    # A caller puts the address that follows its call into a register.
    return_addresses = {
        hex((index + 1) * INSTRUCTION_BYTES)
        for index, each in enumerate(instructions)
        if mnemonic_of(each.text) == "CALL"
    }
    rows = []
    for each in instructions:
        text = _REGISTER.sub(r"\1", each.text.replace(".reuse", ""))
        is_return_address = text.startswith("MOV ") and text.split()[-1] in return_addresses
        rows.append(_ADDRESS.sub("LABEL", text) if each.targets or is_return_address else text)
    return rows
