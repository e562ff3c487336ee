"""The memory file: users' text stays text, and an edit changes only its own lines."""

import difflib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ktui.errors import InputError
from ktui.language import Language
from ktui.loop.remember import notes
from ktui.loop.setup import template
from ktui.memory.document import Document
from ktui.memory.labels import Field
from ktui.memory.parsing import read_entries
from ktui.model.markdown import escape
from ktui.model.memory import Outcome, Section
from ktui.model.text import one_line, printable

BLANK = template("memory.en.md")
RENDERER = MarkdownIt().enable(["table", "strikethrough"])
PIECES = [*"[]()<>*_`\\|#&;!~$-:： \n\t", "a", "1", "核", "&amp;", "<br>", "## Decision log", "```"]
PIECES += ["<!--", "-->", "- Reason: x", "### D9: x", "\x1b[31m", "<<<<<<< ours", "\r", "\u2028"]
PIECES += ["\nDecision log\n---\n", "\n===\n", "\n>>>>>>> theirs"]
typed = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def document(text=BLANK):
    return Document(Path("memory.md"), text)


@given(title=typed, reason=typed)
def test_any_text_reads_back_as_it_was_typed(title, reason):
    edited = document()
    edited.append_entry(Section.ABANDONED, "A1-abc", f"x{title}", {Field.REASON: f"y{reason}"})
    memory = read_entries(document(edited.text))
    (direction,) = memory.directions
    assert direction.title == one_line(f"x{title}")
    assert direction.reason == printable(f"y{reason}").strip()
    assert memory.decisions == ()


@given(typed)
def test_a_markdown_renderer_finds_no_markup_in_it(text):
    (inline,) = RENDERER.parseInline(escape(text))
    assert all(each.type == "text" or each.content == "<br>" for each in inline.children)
    shown = "".join(each.content if each.type == "text" else "\n" for each in inline.children)
    assert shown == printable(text).strip()


def test_kernel_text_stays_readable_in_the_file():
    assert escape("smem[tid] += a[i], BLOCK_M=128") == "smem[tid] += a[i], BLOCK_M=128"


@given(typed, typed)
def test_no_contract_can_hide_or_add_a_section(contract, reason):
    edited = document()
    edited.append_entry(Section.DECISIONS, "D1-abc", "kept", {Field.REASON: reason or "x"})
    edited.set_body(Section.CONTRACT, contract)
    assert [each.id for each in read_entries(document(edited.text)).decisions] == ["D1-abc"]


BY_HAND = (
    "\ufeff# notes\r\n\r\n## 5. ABANDONED & shelved directions\r\n\r\n"
    "### A1：Split-K\r\n* **Reason:** atomics made it\r\n  unrepeatable\r\n"
    "- 重新考虑的条件：M*N 很小\r\n- Owner: the night shift\r\n\r\nA remark.\r\n\r\n"
    "## My own section\r\n```\r\n## Decision log\r\n```\r\n"
    "## 一、当前状态快照\r\n- 下一步：profile\r\n"
    "## Data contract and context (数据契约)\r\n| a | b |\r\n### Layouts\r\nrow-major\r\n"
    "## Decision Log\r\n### D1: tiles\r\n- Outcome: 保留\r\n"
    "## Bottlenecks\r\n### bank conflicts\r\n\r\n### B4: spills\r\n- State: Resolved"
)


def test_a_file_written_by_hand_is_understood():
    memory = read_entries(document(BY_HAND))
    (direction,) = memory.directions
    assert (direction.id, direction.title) == ("A1", "Split-K")
    assert (direction.reason, direction.reconsider_if) == (
        "atomics made it unrepeatable",
        "M*N 很小",
    )
    assert ("Owner", "the night shift") in direction.fields
    assert direction.notes == "A remark."
    assert (memory.language, memory.next_step) == (Language.ZH, "profile")
    assert memory.contract == "| a | b |\n### Layouts\nrow-major"
    assert [each.outcome for each in memory.decisions] == [Outcome.KEEP]
    assert [(each.id, each.resolved) for each in memory.bottlenecks] == [("", False), ("B4", True)]


def test_an_edit_changes_only_its_own_lines_and_keeps_the_line_endings():
    edited = document(BY_HAND)
    assert edited.text == BY_HAND
    edited.set_fields(Section.STATE, None, {Field.NEXT_STEP: "tile"})
    edited.append_entry(Section.DECISIONS, "D2-abc", "pad", {Field.REASON: "why"})
    changes = difflib.ndiff(BY_HAND.splitlines(True), edited.text.splitlines(True))
    assert sorted(line for line in changes if line[0] in "+-") == sorted(
        [
            "- - 下一步：profile\r\n",
            "+ - 下一步：tile\r\n",
            *("+ \r\n", "+ ### D2-abc: pad\r\n", "+ \r\n", "+ - 原因：why\r\n"),
        ]
    )


def test_adding_then_removing_an_entry_leaves_every_byte():
    edited = document()
    edited.append_entry(Section.STATE, "H1-abc", "idea", {Field.EXPECTED: "5%"})
    edited.remove_entry(Section.STATE, "H1-abc")
    assert edited.text == BLANK


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BLANK.replace("## Bottlenecks", "").encode(), 'a heading is missing: "## Bottlenecks"'),
        (f"{BLANK}## Bottlenecks\n".encode(), ":20: the section Bottlenecks appears twice"),
        (f"{BLANK}<<<<<<< HEAD\n".encode(), ":20: a merge conflict"),
        (BLANK.replace("format 1", "format 2").encode(), "has format 2"),
        (f"{BLANK}瓶颈".encode("gbk"), ":20: not UTF-8"),
        (BLANK.encode("utf-16-le"), ":1: not UTF-8"),
    ],
    ids=["missing", "twice", "conflict", "newer", "gbk", "utf-16"],
)
def test_a_broken_file_is_named_with_its_cause_and_left_alone(project, content, cause):
    path = project.kernel.memory_path
    path.write_bytes(content)
    with pytest.raises(InputError) as error:
        notes.set_next_step(project.kernel, "anything")
    assert str(path) in str(error.value)
    assert cause in str(error.value)
    assert path.read_bytes() == content


def test_bottlenecks_written_without_an_id_can_be_ranked_and_resolved(project):
    project.kernel.memory_path.write_text(BY_HAND)
    notes.rank_bottleneck(project.kernel, project.memory.bottlenecks[0], 1)
    notes.resolve_bottleneck(project.kernel, project.memory.bottlenecks[0], False)
    found = [(each.id[:2], each.title, each.resolved) for each in project.memory.bottlenecks]
    assert found == [("B4", "spills", False), ("B5", "bank conflicts", False)]


@pytest.mark.parametrize("space", ["\u00a0", "\u3000"])
def test_pasted_and_full_width_spaces_hide_nothing(space):
    memory = read_entries(document(f"{BLANK}\n### A1: Split-K\n- Reason: no\n".replace(" ", space)))
    assert [(each.id, each.reason) for each in memory.directions] == [("A1", "no")]
