"""The glossary explains real opcodes in both languages, and says nothing that it does not know."""

import re
import tomllib
from pathlib import Path

import pytest
from rich.cells import cell_len

from ktui.code import glossary
from ktui.code.glossary import explain_ptx, explain_sass, explain_stall, explain_ttgir, stall_words
from ktui.language import Language, speaking

DATA = tomllib.loads(Path(glossary.__file__).with_suffix(".toml").read_text(encoding="utf-8"))
NCU_STALLS = """
    barrier branch_resolving dispatch_stall drain gmma imc_miss lg_throttle long_scoreboard
    math_pipe_throttle membar mio_throttle misc no_instruction no_instructions not_selected
    selected short_scoreboard sleeping tex_throttle wait warpgroup_arrive
"""


def phrases_in(table, path=""):
    """Each table that has a language's text, with its dotted key."""
    if table.keys() & {"en", "zh"}:
        yield path, table
        return
    for key, inner in table.items():
        if isinstance(inner, dict):
            yield from phrases_in(inner, f"{path}.{key}")


@pytest.mark.parametrize(
    ("opcode", "line"),
    [
        ("LDG.E", "Load from global memory"),
        ("LDG.E.128.CONSTANT", "Load from global memory: 128 bits, through the read-only cache"),
        ("STG.E.U16.STRONG.GPU", "Store to global memory: 16 bits, coherent across the GPU"),
        ("MUFU.RSQ", "Approximate on the special-function unit: reciprocal square root"),
        ("F2F.F32.F64", "Convert between float types: FP64 to FP32"),
        ("F2I.U32.F64.FLOOR", "Convert a float to an integer: to UINT32, from FP64, rounded down"),
        ("IMAD.MOV.U32", "Copy a value, by way of the integer multiplier"),
        ("ISETP.GE.U32.AND", "Compare integers into a predicate: at least, UINT32"),
        (
            "HMMA.1688.F32.TF32",
            "A warp's matrix multiply-add on tensor cores: M×N×K = 16×8×8, TF32 into FP32",
        ),
        (
            "HGMMA.64x128x16.F32",
            "A warpgroup's asynchronous matrix multiply-add: M×N×K = 64×128×16, FP16 into FP32",
        ),
    ],
)
def test_sass_is_explained_with_its_modifiers(opcode, line):
    assert explain_sass(opcode) == line


@pytest.mark.parametrize(
    ("opcode", "line"),
    [
        ("ld.global.nc.v4.f32", "Load from global memory: through the read-only cache, 4 × FP32"),
        ("ld.volatile.shared::cta.b32", "Load from shared memory: volatile, 32 bits"),
        ("div.rn.f32", "Divide: correctly rounded, by a slow sequence of instructions, FP32"),
        ("div.approx.ftz.f32", "Divide: fast approximation, denormals as zero, FP32"),
        ("cvt.rn.bf16x2.f32", "Convert: FP32 to 2×BF16"),
        (
            "st.async.shared::cluster.b32",
            "Store asynchronously: the cluster's shared memory, 32 bits",
        ),
        ("barrier.cluster.arrive.aligned", "Arrive at the cluster's barrier"),
        ("tcgen05.wait::ld.sync.aligned", "Wait for the thread's loads from tensor memory"),
        (
            "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group",
            "Start a TMA copy of a tile: 2D, shared to global memory",
        ),
        (
            "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16",
            "A warpgroup's asynchronous matrix multiply-add: "
            "M×N×K = 64×128×16, FP16 × FP16 into FP32",
        ),
    ],
)
def test_ptx_is_explained_with_its_modifiers(opcode, line):
    assert explain_ptx(opcode) == line


def test_ttgir_is_explained_by_its_whole_name():
    assert explain_ttgir("ttg.local_load") == "Load from shared memory into registers"
    assert explain_ttgir("tt.reduce.return") == "Give the result of a reduction's combining step"
    assert explain_ttgir("tt.reduce.other") is None


def test_a_modifier_means_what_it_does_for_its_mnemonic():
    assert explain_ptx("mul.lo.u32") == "Multiply: low half of the product, UINT32"
    assert explain_ptx("setp.lo.u32") == "Compare into a predicate: less than, UINT32"
    assert explain_ptx("fma.rn.f32") == "Fused multiply-add: FP32"


def test_an_unknown_modifier_is_left_out():
    assert explain_sass("LDS.NEW.64") == "Load from shared memory: 64 bits"
    assert explain_sass("LDS.640") == "Load from shared memory"
    assert explain_sass("LDS.CONSTANT.") == "Load from shared memory"


@pytest.mark.parametrize("name", ["", ".", "LDGX.128", "ldg", "tcgen05.new", "cp.async", "tt"])
def test_an_unknown_mnemonic_is_not_guessed_at(name):
    assert explain_sass(name) is None
    assert explain_ptx(name) is None
    assert explain_ttgir(name) is None


def test_a_stall_has_words_and_a_sentence():
    assert stall_words("long_scoreboard") == "global memory"
    assert explain_stall("barrier").startswith("Warps wait at a barrier")
    assert stall_words("warpgroup_arrive") == stall_words("gmma") == "warpgroup MMA"
    assert stall_words("a_new_reason") == "a new reason"
    assert explain_stall("a_new_reason") is None


def test_answers_follow_the_current_language():
    with speaking(Language.ZH):
        assert explain_sass("LDG.E.128.CONSTANT") == "从全局内存读取：128 位，经只读缓存"
        assert explain_ptx("cvt.f32.f16") == "类型转换：FP16 转 FP32"
        assert explain_ttgir("arith.addf") == "浮点加法"
        assert stall_words("long_scoreboard") == "全局内存"
    assert explain_ttgir("arith.addf") == "Add floats"


@pytest.mark.parametrize("language", Language)
def test_each_of_ncus_stalls_fits_a_gutter_and_a_line(language):
    with speaking(language):
        for reason in NCU_STALLS.split():
            assert cell_len(stall_words(reason)) <= 16, reason
            assert cell_len(explain_stall(reason)) <= 100, reason


def test_every_entry_has_both_languages_and_fits_a_line():
    phrases = dict(phrases_in(DATA))
    assert ".sass.mnemonics.LDG" in phrases
    for key, phrase in phrases.items():
        for language in ("en", "zh"):
            assert 0 < cell_len(phrase.get(language, "")) <= 100, key


@pytest.mark.parametrize(("name", "explain"), [("sass", explain_sass), ("ptx", explain_ptx)])
def test_every_mnemonic_is_found_and_every_group_of_modifiers_is_taken(name, explain):
    taken = set()
    for mnemonic, entry in DATA[name]["mnemonics"].items():
        assert explain(mnemonic).startswith(entry["en"]), mnemonic
        taken.update(entry.get("takes", []))
    assert taken == DATA[name]["modifiers"].keys()


@pytest.mark.parametrize("name", ["sass", "ptx"])
def test_a_modifier_says_only_what_it_captures_and_the_same_in_both_languages(name):
    for group in DATA[name]["modifiers"].values():
        for pattern, phrase in group.items():
            captures = re.compile(pattern).groups + pattern.count("<type>")
            said = set(re.findall(r"\{(\d)\}", phrase["en"]))
            assert said == set(re.findall(r"\{(\d)\}", phrase["zh"])), pattern
            assert all(int(number) < captures for number in said), pattern
