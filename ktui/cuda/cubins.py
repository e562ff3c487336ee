"""The kernels in a GPU binary, and hashes of their instructions.

A comment or a moved line changes a cubin's debug sections, and not its instructions.
"""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Iterator

_ELF64 = b"\x7fELF\x02\x01"
_MACHINE = struct.Struct("<18xH")
_CUDA_MACHINE = 190
# Where the section table is, the size of its entries, their count, and the one that holds names.
_HEADER = struct.Struct("<40xQ10xHHH")
_SECTION = struct.Struct("<I20xQQ")
_SYMBOL = struct.Struct("<I20x")
_INSTRUCTIONS = ".text."
# Only a kernel has a section for its parameters. Other instructions are functions that it may call.
_PARAMETERS = ".nv.constant0."
# Literals and tables that instructions refer to.
_CONSTANTS = (".nv.constant2", ".nv.constant3", ".nv.global.init")


def instruction_hashes(binary: bytes) -> dict[str, str]:
    """Return each kernel's hash by its symbol, for a cubin or a library with uncompressed ones."""
    parts: defaultdict[str, list[bytes]] = defaultdict(list)
    for sections in _cubins(binary):
        kernels = [name.removeprefix(_PARAMETERS) for name in sections if _PARAMETERS in name]
        own = {kernel: sections.pop(_INSTRUCTIONS + kernel, b"") for kernel in kernels}
        shared = [
            sections[name] for name in sections if name.startswith((_INSTRUCTIONS, *_CONSTANTS))
        ]
        for kernel, instructions in own.items():
            if instructions:
                parts[kernel] += [instructions, *shared]
    return {name: hashlib.sha256(b"".join(each)).hexdigest()[:12] for name, each in parts.items()}


def symbol_indices(cubin: bytes) -> dict[str, int]:
    """Return each symbol's place in a cubin's table, by which nvdisasm picks functions."""
    sections = next(_cubins(cubin), {})
    names, table = sections.get(".strtab", b""), sections.get(".symtab", b"")
    return {
        names[name_at : names.index(b"\0", name_at)].decode(errors="replace"): index
        for index, (name_at,) in enumerate(_SYMBOL.iter_unpack(table))
    }


def host_code(library: bytes) -> list[bytes]:
    """Return a shared library's own instructions and constants."""
    sections = _sections(memoryview(library))
    return [sections.get(name, b"") for name in (".text", ".rodata", ".data")]


def _cubins(binary: bytes) -> Iterator[dict[str, bytes]]:
    start = binary.find(_ELF64)
    while start >= 0:
        try:
            if _MACHINE.unpack_from(binary, start) == (_CUDA_MACHINE,):
                yield _sections(memoryview(binary)[start:])
        except (struct.error, IndexError, ValueError, OverflowError):
            pass  # Compressed data can begin as a cubin does.
        start = binary.find(_ELF64, start + 1)


def _sections(cubin: memoryview) -> dict[str, bytes]:
    table, entry_size, count, names_index = _HEADER.unpack_from(cubin)
    entries = [_SECTION.unpack_from(cubin, table + index * entry_size) for index in range(count)]
    _, names_at, names_size = entries[names_index]
    names = bytes(cubin[names_at : names_at + names_size])
    return {
        names[name_at : names.index(b"\0", name_at)].decode(): bytes(cubin[at : at + size])
        for name_at, at, size in entries
    }
