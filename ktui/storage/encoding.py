"""Which encoding an editor, a shell or a spreadsheet saved a text file in."""

import codecs
import re

DOCUMENT_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF")
"""How workbooks and documents start, which people take for text files."""

# UTF-32's mark starts with UTF-16's, so it comes first.
_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}


def encoding_of(content: bytes) -> str:
    """The name of the codec that reads `content`."""
    for marks, encoding in _MARKS.items():
        if content.startswith(marks):
            return encoding
    even, odd = content[::2].count(0), content[1::2].count(0)
    if max(even, odd) > 4 * min(even, odd) + len(content) // 50 + 1:
        return "utf-16-be" if even > odd else "utf-16-le"
    # Nearly any bytes decode as GBK or Windows-1252, so each has to look like itself too.
    lenient = content.decode(errors="replace")
    if lenient.count("\ufffd") <= _beyond_ascii(lenient) / 3:
        return "utf-8"
    chinese = content.decode("gb18030", errors="replace")
    common = _beyond_ascii(chinese.encode("gb2312", errors="ignore").decode("gb2312"))
    if common >= 0.8 * _beyond_ascii(chinese):
        return "gb18030"
    return "utf-8" if re.search(rb"[\x80-\xff]{4}", content) else "cp1252"


def _beyond_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", errors="ignore"))
