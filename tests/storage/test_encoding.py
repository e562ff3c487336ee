"""Which encoding a file is in, and that the readers of users' files go by it."""

import subprocess
import sys

import pytest

from ktui.dead_ends.logs.decoding import read_text
from ktui.errors import InputError
from ktui.profiles.opening import open_text
from ktui.project.gpumode import parse_task
from ktui.storage.encoding import encoding_of

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
NUMBERS = "".join(f"{row},{row * 1.5},{row * 1024}\n" for row in range(2000))
FILES = {
    "log": "# Dead ends\n- split-K: slower, reverted\n- {}\n",
    "source": "import triton\n\n@triton.jit\ndef kernel(x):\n    # {}\n    return x\n",
    "far down a table": "id,us,bytes\n" + NUMBERS + "1,2,{}\n",
    "starts as a bitmap does": "BM,BN,note\n64,64,{}\n",
    "in colour": "run 1 of the sweep\n\x1b[31m{}\x1b[0m\r\n\x1a",
}
PHRASES = {
    "试过双缓冲，没有收益": "gbk",
    "共享内存 bank 冲突": "gbk",
    "寄存器溢出": "gbk",
    "größere Blöcke: langsamer": "cp1252",
    "déjà essayé": "cp1252",
    "4×4 tiles – 5 µs slower": "cp1252",
}
TASK = """\
# 向量加法
files: [{name: reference.py, source: 参考实现.py}]
benchmarks: [{size: 256}]
"""


@pytest.mark.parametrize("template", FILES.values(), ids=FILES)
def test_text_reads_as_it_was_written(template):
    for phrase, legacy in PHRASES.items():
        text = template.format(phrase)
        for encoding in (*UNICODE, legacy):
            content = text.encode(encoding)
            assert content.decode(encoding_of(content)) == text, (phrase, encoding)


def test_a_column_that_repeats_one_word_is_still_chinese():
    rows = "".join(f"{row},矩阵乘_{row},slower\n" for row in range(200))
    assert encoding_of(rows.encode("gbk")) == "gb18030"


@pytest.mark.parametrize(
    "content", [b"", b"plain\n", b"a zero byte\0 in a program's output\n" * 3, bytes(range(256))]
)
def test_what_shows_no_encoding_counts_as_utf8(content):
    assert encoding_of(content) == "utf-8"


def test_a_stray_byte_in_a_chinese_log_is_refused_with_its_line(tmp_path):
    path = tmp_path / "log.md"
    path.write_bytes("- 试过双缓冲，没有收益\n- 向量化加载\n".encode() + b"- caf\xe9 again\n")
    with pytest.raises(InputError, match=r"log\.md:3: not UTF-8"):
        read_text(path)


@pytest.mark.parametrize("encoding", [*UNICODE, "gbk"])
@pytest.mark.parametrize("ending", ["\n", " "], ids=["lines", "one line"])
def test_a_stream_may_be_cut_within_a_character(tmp_path, encoding, ending):
    path = tmp_path / "profile"
    for shift in range(3):
        text = "x" * shift + f"试过双缓冲和向量化加载，没有收益{ending}" * 20_000
        path.write_bytes(text.encode(encoding))
        with open_text(path) as pieces:
            is_same = "".join(pieces) == text
        assert is_same, shift


def test_a_task_that_was_read_before_does_not_load_chardet(tmp_path):
    path = tmp_path / "task.yml"
    path.write_bytes(TASK.encode("gbk"))
    assert parse_task(path, path.read_bytes()).files[0].source == "参考实现.py"
    again = (
        "import pathlib, sys; from ktui.project.gpumode import parse_task;"
        "path = pathlib.Path(sys.argv[1]); parse_task(path, path.read_bytes());"
        "print('chardet' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", again, path], text=True) == "False\n"
