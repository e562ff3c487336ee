"""The cards that this user may use, and the one that they have chosen on this machine."""

import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.machine import turns
from ktui.machine.telemetry import find_slice, list_cards
from ktui.model.gpu import Gpu
from ktui.storage import files


def usable_gpus() -> list[Gpu]:
    """Return the cards that this user may use and their loads, in CUDA_VISIBLE_DEVICES' order."""
    cards, wanted = _visible(list_cards()), _stored_choice()
    return [replace(card, chosen=card.uuid == wanted, held_by=_holder(card.uuid)) for card in cards]


def choose_gpu(index: int | None) -> Gpu | None:
    """Send later runs to the card with this number in nvidia-smi. None leaves it to CUDA."""
    if index is None:
        with files.naming(_choice_path()):
            _choice_path().unlink(missing_ok=True)
        return None
    cards = usable_gpus()
    card = next((each for each in cards if each.index == index), None)
    if card is None:
        known = ", ".join(str(each.index) for each in cards) or tr("none")
        raise InputError(
            tr("You may not use GPU {index}. Yours: {known}.", index=index, known=known)
        )
    files.write_atomically(_choice_path(), card.uuid)
    return replace(card, chosen=True)


def chosen_uuid() -> str | None:
    """The chosen card, unless CUDA_VISIBLE_DEVICES now hides it."""
    if wanted := _stored_choice():
        with suppress(InputError):
            return wanted if wanted in (card.uuid for card in _visible(list_cards())) else None
    return None


def first_uuid() -> str | None:
    """The card that a program gets unless it asks for another."""
    with suppress(InputError):
        return chosen_uuid() or next((card.uuid for card in _visible(list_cards())), None)
    return None


def _holder(uuid: str) -> str | None:
    holder = turns.holder_of(uuid)
    return str(holder) if holder else None


def _choice_path() -> Path:
    return files.state_folder() / f"gpu-{platform.node()}"


def _stored_choice() -> str | None:
    try:
        return _choice_path().read_text(errors="replace").strip()
    except OSError:
        return None


def _visible(cards: Sequence[Gpu]) -> list[Gpu]:
    """As CUDA reads the variable: numbers or the starts of UUIDs, up to the first bad entry."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return list(cards)
    found: list[Gpu] = []
    for entry in map(str.strip, setting.split(",")):
        if entry.isdecimal():
            _require_one_numbering(cards)
            named = [card for card in cards if card.index == int(entry)]
        elif entry.startswith("MIG-"):
            part = find_slice(entry)
            named = [part] if part else []
        elif entry.startswith("GPU-"):
            named = [card for card in cards if card.uuid.startswith(entry)]
        else:
            break
        # A process gets at most one slice of a card, and a slice has its card's index.
        if len(named) != 1 or named[0].index in (card.index for card in found):
            break
        found += named
    return found


def _require_one_numbering(cards: Sequence[Gpu]) -> None:
    # NVML counts along the bus. CUDA counts the fastest first, unless it is told otherwise.
    cards_differ = len({card.name for card in cards}) > 1
    if cards_differ and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        raise InputError(
            tr(
                "This machine's cards differ, so the numbers in CUDA_VISIBLE_DEVICES may not be "
                "nvidia-smi's. Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or name cards by UUID."
            )
        )
