"""Errors that are shown to the user as they are, without a traceback."""

from pathlib import Path

from ktui.language import tr, translatable


class KtuiError(Exception):
    """Something the user can put right. The message names the cause."""

    exit_status = 2
    _title = translatable("Error")

    @property
    def title(self) -> str:
        return tr(self._title)


class InputError(KtuiError):
    """Bad usage, or a file that cannot be read or written."""

    _title = translatable("Cannot continue")


class Refusal(KtuiError):
    """A step that the loop's rules do not allow."""

    exit_status = 1
    _title = translatable("Refused")


def bug_message(summary: str, log: Path | str) -> str:
    """Tell the user of a fault in ktui itself, and name the log that has its traceback."""
    return tr(
        "This is a bug in ktui: {summary}. The traceback is in {log}.",
        summary=summary.rstrip("."),
        log=log,
    )
