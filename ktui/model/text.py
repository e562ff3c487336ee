"""Outside text, made safe to store and to show."""

import re

_CSI_SEQUENCE = r"\[[0-?]*[ -/]*[@-~]"
_OSC_SEQUENCE = r"\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_ESCAPE_SEQUENCE = re.compile(rf"\x1b(?:{_CSI_SEQUENCE}|{_OSC_SEQUENCE})")
_CONTROL_CODES = "\x00-\x08\x0b-\x1f\x7f-\x9f"
_DIRECTION_OVERRIDES = "\u202a-\u202e\u2066-\u2069"
_SURROGATES = "\ud800-\udfff"
_CONTROL = re.compile(f"[{_CONTROL_CODES}{_DIRECTION_OVERRIDES}{_SURROGATES}]")


def printable(text: str) -> str:
    """Drop what a terminal would obey instead of showing. Tabs and newlines stay."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def one_line(text: str) -> str:
    """Printable text on one line, with single spaces."""
    return " ".join(printable(text).split())
