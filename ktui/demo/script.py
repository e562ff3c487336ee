"""The demo's ready edits, from the `ktui-demo.toml` at its root."""

import tomllib
from dataclasses import dataclass
from enum import StrEnum

import msgspec

from ktui.errors import InputError, Refusal
from ktui.language import Language, current_language, tr, translatable
from ktui.loop.evidence.validity import usable_evidence
from ktui.loop.state import KernelState
from ktui.model.job import Environment
from ktui.model.memory import Proposal
from ktui.project.config import Kernel
from ktui.storage import files

SCRIPT_NAME = "ktui-demo.toml"
KERNEL_NAME = "softmax"


@dataclass(frozen=True)
class Wording:
    en: str
    zh: str

    def __str__(self) -> str:
        return self.zh if current_language() is Language.ZH else self.en


class EditKind(StrEnum):
    GAIN = "gain"
    NOTHING = "nothing"
    WRONG = "wrong"
    REPEAT = "repeat"

    @property
    def word(self) -> str:
        return tr(_KIND_WORDS[self])


_KIND_WORDS = {
    EditKind.GAIN: translatable("a real gain"),
    EditKind.NOTHING: translatable("does nothing"),
    EditKind.WRONG: translatable("gives wrong results"),
    EditKind.REPEAT: translatable("repeats an abandoned direction"),
}


@dataclass(frozen=True)
class ReadyEdit:
    kind: EditKind
    idea: Wording
    expect: float
    bottleneck: int
    replace: tuple[tuple[str, str], ...]

    def proposal(self, state: KernelState, device: Environment | None) -> Proposal:
        evidence = tuple(run.id for run in usable_evidence(state, device)[:1])
        prefix = f"B{self.bottleneck + 1}-"
        bottleneck = next((b.id for b in state.memory.bottlenecks if b.id.startswith(prefix)), None)
        return Proposal(str(self.idea), evidence, self.expect, bottleneck)

    def edited_source(self, kernel: Kernel) -> str:
        text = files.read_text(kernel.root / kernel.file)
        for old, new in self.replace:
            if old not in text:
                raise Refusal(tr("This edit is already made, or its lines have changed."))
            text = text.replace(old, new)
        return text

    def apply(self, kernel: Kernel) -> None:
        files.write_atomically(kernel.root / kernel.file, self.edited_source(kernel))


@dataclass(frozen=True)
class DeadEnd:
    direction: Wording
    reason: Wording
    reconsider_if: Wording


@dataclass(frozen=True)
class Script:
    contract: Wording
    bottlenecks: tuple[Wording, ...]
    abandoned: DeadEnd
    edits: tuple[ReadyEdit, ...]


def is_demo(kernel: Kernel) -> bool:
    return kernel.name == KERNEL_NAME and (kernel.root / SCRIPT_NAME).exists()


def read_script(kernel: Kernel) -> Script:
    path = kernel.root / SCRIPT_NAME
    try:
        return msgspec.convert(tomllib.loads(files.read_text(path)), Script)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
