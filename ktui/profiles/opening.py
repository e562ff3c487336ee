"""A profiler's file as a stream of text, however it was compressed or encoded."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr, translatable
from ktui.storage import files
from ktui.storage.encoding import DOCUMENT_MARKS, encoding_of

OnBytesRead = Callable[[int, int], None]
"""Told the bytes done and the bytes in all, as they lie on the disk."""

SIZE_LIMIT_MB = 4096
"""For a file, and for what it decompresses to."""

RECORD_LIMIT_MB = 16
"""For one line of a table or one event of a trace, which have to fit in memory."""

_CHUNK_BYTES = 1 << 18
# Text has no more zero bytes than one in this many characters.
_CHARACTERS_PER_ZERO = 50
_TAR_MARK_AT = 257
_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    DOCUMENT_MARKS: translatable(
        "{path} is a workbook, a document or a zip archive. Export it as CSV, or unpack it."
    ),
    (b"SQLite format 3\0",): translatable(
        "{path} is an SQLite database. If nsys wrote it, export its kernels: "
        "nsys stats --report cuda_gpu_kern_sum --format csv"
    ),
    (b"NVIDIA Tegra Profiler Report",): translatable(
        "{path} is an Nsight Systems report. Export its kernels: "
        "nsys stats --report cuda_gpu_kern_sum --format csv"
    ),
    (b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!", _GZIP): translatable(
        "{path} is compressed, and not with one pass of gzip. Unpack it first."
    ),
}


@contextmanager
def open_lines(path: Path, progress: OnBytesRead | None = None) -> Iterator[Iterator[str]]:
    """The file's lines, each ending in a plain newline."""
    with open_text(path, progress) as chunks:
        yield _lines_of(path, chunks)


@contextmanager
def open_text(path: Path, progress: OnBytesRead | None = None) -> Iterator[Iterator[str]]:
    """The file's text in pieces that are cut anywhere, with plain newlines."""
    with files.naming(path):
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(tr("{path} is not a plain file.", path=path))
        check_size(path, size)
        file = path.open("rb")
    with file:
        yield _decoded(path, _chunks(path, file, size, progress))


def _lines_of(path: Path, chunks: Iterable[str]) -> Iterator[str]:
    """The lines in pieces of text that are cut anywhere."""
    rest = ""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split("\n")
        yield from [line + "\n" for line in lines]
        check_record(path, len(rest))
    if rest:
        yield rest + "\n"


def check_size(path: Path, size: int) -> None:
    """Refuse a profile of more bytes than ktui reads."""
    if size > SIZE_LIMIT_MB << 20:
        raise InputError(
            tr(
                "{path} holds more than {limit} MB. Profile fewer steps or fewer kernels.",
                path=path,
                limit=SIZE_LIMIT_MB,
            )
        )


def check_record(path: Path, size: int) -> None:
    """Refuse a line or an event that is too long to hold."""
    if size > RECORD_LIMIT_MB << 20:
        raise InputError(
            tr(
                "{path} has a line or an event of more than {limit} MB, which no profiler writes.",
                path=path,
                limit=RECORD_LIMIT_MB,
            )
        )


def _chunks(
    path: Path, file: io.BufferedReader, size: int, progress: OnBytesRead | None
) -> Iterator[bytes]:
    unpacked_bytes, is_measured = 0, False
    with files.naming(path):
        source = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP) else file
        while chunk := _read(path, source):
            unpacked_bytes += len(chunk)
            check_size(path, unpacked_bytes)
            expected_bytes = unpacked_bytes * size / file.tell()
            if not is_measured and expected_bytes > SIZE_LIMIT_MB << 20:
                _check_unpacked_size(path)
                is_measured = True
            yield chunk
            if progress:
                progress(file.tell(), size)


def _check_unpacked_size(path: Path) -> None:
    """Refuse a gzip file that unpacks to too much. Unpacking is far quicker than parsing."""
    with gzip.GzipFile(path) as source:
        while _read(path, source):
            check_size(path, source.tell())


def _read(path: Path, source: gzip.GzipFile | io.BufferedReader) -> bytes:
    try:
        # Ending on a line keeps half a character from misleading the choice of encoding.
        return source.read(_CHUNK_BYTES) + source.readline(_CHUNK_BYTES)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(tr("{path} is a damaged or unfinished gzip file.", path=path)) from None


def _decoded(path: Path, chunks: Iterator[bytes]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder = None
    for index, chunk in enumerate(chunks):
        if index == 0:
            _check_start(path, chunk)
        # ASCII reads the same in all the narrow encodings, so the choice can wait for more.
        if decoder is None and (not chunk.isascii() or b"\0" in chunk):
            # A profiled program may print any bytes, and they must not cost the profile.
            decoder = codecs.getincrementaldecoder(encoding_of(chunk))(errors="replace")
        text = decoder.decode(chunk) if decoder else chunk.decode()
        if text.count("\0") > len(text) // _CHARACTERS_PER_ZERO:
            raise InputError(tr("{path} is not a text file.", path=path))
        yield newlines.decode(text.replace("\ufeff", "").replace("\x1a", ""))
    yield newlines.decode("", final=True)


def _check_start(path: Path, start: bytes) -> None:
    for marks, message in _NOT_TEXT.items():
        if start.startswith(marks):
            raise InputError(tr(message, path=path))
    if start.startswith((b"ustar\0", b"ustar "), _TAR_MARK_AT):
        raise InputError(tr("{path} is a tar archive. Unpack it first.", path=path))
