"""Which encoding an editor, a shell or a spreadsheet saved a text file in."""

import re

DOCUMENT_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF")
"""How workbooks and documents start, which people take for text files."""

# Among all the codecs that chardet knows, a short text often passes for another language's.
_CODECS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "gb18030",
    "cp1252",
)
_ASCII = bytes(range(0x80))
_BETWEEN_PASSAGES = re.compile(
    rb"""
      (?:^|(?<=[\0-\x7f]{4})) [\0-\x7f]+ (?=[\0-\x7f]{4}|\Z)  # ASCII far from any other character
    | [\x01-\x08\x0e-\x1f]                                    # a control character
    | (?<=\n)                                                 # the start of a line
    """,
    re.VERBOSE,
)
# Two characters of a number in UTF-16.
_WIDE_NUMBERS = re.compile(rb"[\d.,;]\0[\d.,;]\0")
# A multiple of four, as chardet forgives a last character that is cut short in all but UTF-32.
_WIDE_SAMPLE_BYTES = 1 << 16


def encoding_of(content: bytes) -> str:
    """The name of the codec that reads `content`: UTF-8 for ASCII, and where no codec does."""
    # Imported here, as it is slow to load and most commands decode nothing.
    import chardet

    sample = _sample(content)
    encoding = chardet.detect(
        sample,
        include_encodings=_CODECS,
        no_match_encoding="utf-8",
        max_bytes=len(sample) + 1,
        compat_names=False,
    )["encoding"]
    return "utf-8" if encoding is None or encoding == "ascii" else encoding


def _sample(content: bytes) -> bytes:
    """The bytes to show chardet, which judges by how much the start looks like a language.

    Shown the whole of a table of numbers, it takes a few words of GBK for Windows-1252, and UTF-16
    without a mark for the other byte order.
    """
    if b"\0" in content:
        return _WIDE_NUMBERS.sub(b"", content[:_WIDE_SAMPLE_BYTES])
    # Without repeats, as chardet rules GBK out where a long text has few distinct characters.
    passages = {each.translate(None, _ASCII): each for each in _BETWEEN_PASSAGES.split(content)}
    return b"".join(passages.values())
