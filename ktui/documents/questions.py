"""What a kernel's document lacks and ktui cannot find. The answers go into the contract."""

import re
from collections.abc import Mapping
from enum import Enum

from ktui.documents.dossier import Dossier
from ktui.documents.markup import opening
from ktui.language import Language, tr, translatable
from ktui.loop.remember.notes import set_contract
from ktui.loop.setup import template
from ktui.loop.state import KernelState
from ktui.model.markdown import escape
from ktui.model.text import one_line
from ktui.project.config import Kernel


class ContractQuestion(Enum):
    PURPOSE = translatable("What it computes")
    HARDWARE = translatable("Target hardware")

    @property
    def label(self) -> str:
        return tr(self.value)


_BLANK_HARDWARE = re.compile(r"^- (?:Target hardware:|目标硬件：)(?= *$)", re.MULTILINE)


def written_contract(state: KernelState) -> str:
    """The contract without the lines that still stand as ktui set them up."""
    blank = "\n".join(template(f"memory.{each.value}.md") for each in Language)
    for name, value in (("$entry", state.kernel.entry), ("$spec", state.kernel.spec)):
        blank = blank.replace(name, escape(value))
    given = {line for line in blank.split("\n") if line.startswith("- ")}
    return "\n".join(line for line in state.memory.contract.split("\n") if line not in given)


def open_questions(dossier: Dossier) -> tuple[ContractQuestion, ...]:
    is_open = {
        ContractQuestion.PURPOSE: not dossier.summary,
        ContractQuestion.HARDWARE: not dossier.results
        and _BLANK_HARDWARE.search(dossier.memory.contract),
    }
    return tuple(question for question in ContractQuestion if is_open[question])


def answer(kernel: Kernel, answers: Mapping[ContractQuestion, str]) -> None:
    """An empty answer changes nothing."""
    before = contract = KernelState.of(kernel).memory.contract
    if hardware := one_line(answers.get(ContractQuestion.HARDWARE, "")):
        contract = _BLANK_HARDWARE.sub(lambda line: f"{line[0]} {escape(hardware)}", contract)
    if purpose := one_line(answers.get(ContractQuestion.PURPOSE, "")):
        contract = f"{opening(purpose)}\n\n{contract}"
    set_contract(kernel, contract, before)
