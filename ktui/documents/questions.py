"""What a kernel's document lacks and ktui cannot find. The answers go into the contract."""

import re
from collections.abc import Mapping
from enum import Enum

from ktui.documents.dossier import Dossier
from ktui.documents.markup import opening
from ktui.language import tr, translatable
from ktui.loop.remember.notes import set_contract
from ktui.loop.state import KernelState
from ktui.model.markdown import escape
from ktui.model.text import one_line
from ktui.project.config import Kernel


class ContractQuestion(Enum):
    """Something that ktui can ask for before it writes a document."""

    PURPOSE = translatable("What it computes")
    HARDWARE = translatable("Target hardware")

    @property
    def label(self) -> str:
        """The question as a form shows it."""
        return tr(self.value)


_BLANK_HARDWARE = re.compile(r"^- (?:Target hardware:|目标硬件：)(?= *$)", re.MULTILINE)


def open_questions(dossier: Dossier) -> tuple[ContractQuestion, ...]:
    """List what neither the contract, the spec nor a run tells of a kernel."""
    questions = []
    if not dossier.summary:
        questions.append(ContractQuestion.PURPOSE)
    if not dossier.results and _BLANK_HARDWARE.search(dossier.memory.contract):
        questions.append(ContractQuestion.HARDWARE)
    return tuple(questions)


def answer(kernel: Kernel, answers: Mapping[ContractQuestion, str]) -> None:
    """Write the answers into the kernel's contract. An empty one changes nothing."""
    before = contract = KernelState.of(kernel).memory.contract
    if hardware := one_line(answers.get(ContractQuestion.HARDWARE, "")):
        contract = _BLANK_HARDWARE.sub(lambda line: f"{line[0]} {escape(hardware)}", contract)
    if purpose := one_line(answers.get(ContractQuestion.PURPOSE, "")):
        contract = f"{opening(purpose)}\n\n{contract}"
    set_contract(kernel, contract, before)
