"""Comparing two versions of a kernel, and saying the result."""

from collections import Counter
from dataclasses import replace

import pytest

from ktui.code.census import census
from ktui.code.change import change_in_cases
from ktui.code.diff import hunks, line_in_edited
from ktui.code.outline import sass_outline
from ktui.language import Language, speaking
from ktui.model.code import CodeFacts, CodeStage, Instruction, Listing, opcode_of
from ktui.model.code_words import change_in_words
from ktui.model.launch import Launch, Ran
from ktui.model.run import CaseResult

LOAD, WIDE_LOAD = "LDG.E R2, desc[UR4][R2.64]", "LDG.E.128.CONSTANT R4, desc[UR4][R2.64]"
TORCH = Launch("void at::native::elementwise_kernel<128>(int)", (1,), (128,), 16, 0)
CUBLAS = Launch("nvjet_tst_128x256", (1,), (384,), 168, 0)


def listing_of(*texts, registers=32):
    sass = tuple(each if isinstance(each, Instruction) else Instruction(each) for each in texts)
    facts = CodeFacts(
        architecture="sm_90a",
        code=repr(texts),
        text=repr(texts),
        outline=repr(sass_outline(sass)),
        counts={"registers": registers, **census(sass)},
        opcodes=Counter(opcode_of(each.text) for each in sass),
    )
    return Listing("k", facts, sass)


class Sides:
    def __init__(self):
        self.facts = {}

    def launch(self, *texts, name="k", threads=128, registers=32, is_read=True):
        facts = listing_of(*texts, registers=registers).facts
        listing = f"{facts.code} {registers}"
        if is_read:
            self.facts[listing] = facts
        return Launch(name, (8, 1, 1), (threads, 1, 1), registers, 0, facts.code, 1, listing)

    def change(self, *pairs, all_known=True):
        cases = [
            CaseResult(
                name,
                "",
                baseline_ran=Ran(tuple(old), all_known),
                candidate_ran=Ran(tuple(new), all_known),
                representative=name == "large",
            )
            for name, (old, new) in zip(("large", "small"), pairs, strict=False)
        ]
        return change_in_cases(cases, lambda launch: self.facts.get(launch.listing), "It broke.")


@pytest.fixture
def sides():
    return Sides()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            [LOAD] * 20,
            [LOAD] * 4 + [WIDE_LOAD] * 4,
            "16 32-bit loads became 4 of 128 bits; 20 to 8",
        ),
        (["STG.E.U16 [R2], R0"] * 2, ["STG.E.U16 [R2], R0"], "2 to 1 stores of 16 bits; 2 to 1"),
        (["LDG.E.LTC128B R0, [R2]"], ["LDG.E.64 R0, [R2]"], "1 32-bit load became 1 of 64 bits"),
        (["FFMA R0"], ["HGMMA.64x64x16.F32 R0, gdesc[UR4]"], "0 to 1 tensor-core instructions"),
        ([LOAD], [LOAD, "@!PT LDS RZ, [RZ]"], "+1 LDS; 1 to 2 instructions; no spills"),
        (["FMUL R0", "FADD R0"], ["FFMA R0", "FFMA R1"], "+2 FFMA, -1 FADD, -1 FMUL; no spills"),
        (["FADD R0, R1, 1"], ["FADD R0, R1, 2"], "the same opcodes, with other operands"),
        (
            ["FADD R0, R1.reuse, R2"],
            ["FADD R3, R4, R5"],
            "the same instructions, on other registers",
        ),
        (["LDL R0, [R1]"], ["NOP"], "-1 LDL, +1 NOP; 1 to 0 local loads and stores"),
    ],
)
def test_an_edit_is_said_in_a_line(sides, old, new, words):
    change = sides.change(([sides.launch(*old)], [sides.launch(*new)]))
    assert change.same_code is False
    assert change.summary[0].startswith(words)


def test_resources_and_the_launch_are_said_in_either_language(sides):
    old = sides.launch(LOAD, LOAD, LOAD, LOAD, name="k<32>", registers=128)
    change = sides.change(([old], [sides.launch(WIDE_LOAD, name="k<64>", threads=256)]))
    assert change.summary == (
        "4 32-bit loads became 1 of 128 bits; 128 to 32 registers; 128 to 256 threads a block; "
        "25 to 100% occupancy; 4 to 1 instructions; no spills",
    )
    with speaking(Language.ZH):
        assert change_in_words(change)[0].startswith(
            "4 条 32 位加载变为 1 条 128 位；128 → 32 个寄存器"
        )


def test_the_same_code_is_said_only_when_it_is_known(sides):
    own, unread = sides.launch(LOAD), sides.launch(WIDE_LOAD, is_read=False)
    assert sides.change(([own, TORCH], [own, TORCH])).summary == ("The machine code is the same.",)
    # Equal hashes of the instructions' bytes need no disassembly.
    assert sides.change(([unread], [unread])).same_code is True
    for doubtful in (
        sides.change(([own, CUBLAS], [own, CUBLAS])),
        sides.change(([own], [unread])),
        sides.change(([own], [own]), all_known=False),
        sides.change(([], [])),
        sides.change(([own], [own]), ([own], [unread])),
    ):
        assert doubtful.same_code is None
        assert "not known" in doubtful.summary[0]
    assert sides.change(([own], [unread])).summary[-1] == "It broke."


def test_another_launch_of_the_same_code_is_told(sides):
    change = sides.change(([sides.launch(LOAD)], [sides.launch(LOAD, threads=256)]))
    assert change.same_code is True
    assert change.summary == ("the machine code is the same; 128 to 256 threads a block",)
    twice = [sides.launch(LOAD), sides.launch(LOAD, threads=256)]
    assert sides.change((twice, twice[:1])).summary == (
        "the machine code is the same; 2 to 1 launches",
    )


def test_a_fusion_names_the_kernel_that_is_gone_and_a_renamed_one_is_still_compared(sides):
    old, new = sides.launch(LOAD), sides.launch(WIDE_LOAD, name="fused")
    assert sides.change(([TORCH, old], [new])).summary == (
        "fused: 1 32-bit load became 1 of 128 bits; no spills",
        "elementwise_kernel<128>: no longer launched",
    )


def test_the_case_whose_code_differs_is_the_one_described(sides):
    same, wide = sides.launch(LOAD), sides.launch(WIDE_LOAD)
    assert sides.change(([same], [same]), ([same], [wide])).summary[0].startswith("In small, 1 32")
    assert sides.change(([same], [wide]), ([same], [wide])).case == "large"


def test_the_diff_ignores_registers_labels_and_return_addresses():
    def kernel(*prologue, register):
        start = len(prologue)
        return listing_of(
            *prologue,
            f"MOV R{register}, {hex((start + 2) * 16)}",
            Instruction("CALL.REL.NOINC __cuda_sm20_div_s64", targets=(start + 9,)),
            *(f"FADD R{register}, R{register}.reuse, {n}" for n in range(5)),
            Instruction(f"@P{register} BRA {hex(start * 16)}", targets=(start,)),
        )

    (hunk,) = hunks(kernel(register=1), kernel(LOAD, register=2), CodeStage.SASS)
    assert [row.sign for row in hunk] == ["+", " ", " ", " "]
    assert hunk[0].text == LOAD


def test_a_line_is_followed_into_the_edited_file():
    assert line_in_edited("a\nb\nc\n", "new\nnewer\na\nB\nc\n", 3) == 5
    assert line_in_edited("a\nb\nc\n", "new\na\nB\nc\n", 2) == 3
    assert line_in_edited("a\nb\nc\n", "c\n", 3) == 1


def test_other_constant_data_is_not_the_same_code(sides):
    old = sides.launch(LOAD)
    new = replace(old, code="other", listing="other")
    sides.facts["other"] = replace(sides.facts[old.listing], code="other")
    change = sides.change(([old], [new]))
    assert (change.same_code, change.kernels[0].state) == (False, "other-data")
