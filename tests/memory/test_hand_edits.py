"""However people lay a memory file out, it says the same, and ktui changes only its own text."""

import difflib
import textwrap
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ktui.errors import InputError, Refusal
from ktui.loop.remember import notes
from ktui.loop.setup import template
from ktui.memory import labels, store
from ktui.memory.document import Document
from ktui.memory.labels import Field
from ktui.memory.merge import merge
from ktui.memory.parsing import read_entries
from ktui.model.markdown import escape
from ktui.model.memory import Section

PATH, BLANK = Path("memory.md"), template("memory.en.md")
SAID = {
    Section.STATE: [("H3-abc", "Tile by 64", {Field.EXPECTED: "12%", Field.EVIDENCE: "R4-abc"})],
    Section.CONTRACT: [],
    Section.BOTTLENECKS: [
        ("B1-abc", "L2: misses on x", {Field.STATE: "open", Field.EVIDENCE: "P1-abc"}),
        ("B2", "寄存器溢出", {Field.STATE: "resolved", Field.EVIDENCE: "R1-abc"}),
    ],
    Section.DECISIONS: [
        ("D1-abc", "Pad smem[tid]", {Field.OUTCOME: "keep", Field.REASON: "a | b, at last"}),
        (
            "D2",
            "Split-K",
            {Field.OUTCOME: "舍弃", Field.REASON: "atomics made it slow and unsteady"},
        ),
    ],
    Section.ABANDONED: [
        ("A1-abc", "Split-K", {Field.REASON: "too *many* adds", Field.RECONSIDER_IF: "M 很小"}),
    ],
}
UNKNOWN = [
    "## My notes\n\n### D9: not a decision\n\n- Outcome: keep\n",
    "## Links  \n\n\n| a | b |\n|---|---|\n| 1 | 2 |\t\n",
    "## Scratch\n```\n## Decision log\n```\n<!--\n## Bottlenecks\n-->\n",
]
FORMS = ["heading", "paragraphs", "pairs", "nested", "inline", "table", "bare table"]


def write_entries(random, kind, level):
    side, form = random.randint(0, 1), random.choice(FORMS)
    case = random.choice([str, str.upper, str.lower])
    labelled = random.choice(["{}: {}", "{}：{}", "**{}:** {}", "**{}**: {}", "{} : {}"])
    titled = random.choice(["{}: {}", "{}：{}", "**{}**: {}", "**{}: {}**", "{} — {}"])
    mark, width = random.choice(["-", "*", "+", "1."]), random.choice([99, 24])
    indent = " " * (len(mark) + 1)

    def bullet(text, before="", mark=mark):
        head, _, tail = text.rpartition("made it")
        wrapped = textwrap.wrap(f"made it{tail}", width // 2) if head else [text]
        return f"{before}{mark} {head}" + f"\n{before}{indent}".join(wrapped)

    for number, (entry_id, title, fields) in enumerate(SAID[kind]):
        name = titled.format(entry_id, escape(title))
        pairs = [(case(field.value[side]), escape(value)) for field, value in fields.items()]
        texts = [labelled.format(*pair) for pair in pairs]
        if form in ("heading", "paragraphs", "pairs"):
            yield from ["", f"{'#' * (level + 1)} {name}", ""]
        if form == "heading":
            yield from map(bullet, texts)
        elif form == "paragraphs":
            yield from texts
        elif form == "pairs":
            yield from ["| Field | Value |", "|:--|--:|", *(f"| {a} | {b} |" for a, b in pairs)]
        elif form == "nested":
            yield from [bullet(name), *(bullet(text, indent, "-") for text in texts)]
        elif form == "inline":
            yield bullet("; ".join([name, *texts]))
        else:
            header = [("ID", "编号")[side], ("Title", "标题")[side], *(a for a, _ in pairs)]
            rows = [header, ["---"] * 4] if number == 0 else []
            for row in [*rows, [entry_id, escape(title), *(b for _, b in pairs)]]:
                yield f"| {' | '.join(row)} |" if form == "table" else " | ".join(row)


def laid_out(seed):
    """`SAID` in a random layout. One seed is far cheaper than a draw for each choice."""
    random = Random(seed)
    level, parts = random.randint(1, 3), []
    for number, kind in enumerate(Section, start=1):
        title = random.choice(labels.SECTIONS[kind])
        title = random.choice([str, str.upper, str.title])(title)
        title = random.choice(["{}", f"{number}. {{}}", "三、{}", "**{}**"]).format(title)
        underlined = level < 3 and random.choice([True, False])
        heading = f"{title}\n{'=-'[level - 1] * 5}" if underlined else f"{'#' * level} {title}"
        parts.append("\n".join([heading, "", *write_entries(random, kind, level), ""]))
    extra = random.sample(UNKNOWN, random.randint(0, len(UNKNOWN)))
    parts += [each.replace("##", "#" * level, 1) for each in extra if level < 3]
    text = "\n".join(random.sample(parts, len(parts)))
    text = text.rstrip("\n") if random.choice([True, False]) else text
    newline = random.choice(["\n", "\r\n"])
    return random.choice(["", "\ufeff"]) + text.replace("\n", newline)


layouts = st.integers(min_value=0).map(laid_out)


def said(text):
    memory = read_entries(Document(PATH, text))
    sections = memory.hypotheses, (), memory.bottlenecks, memory.decisions, memory.directions
    return {
        kind: [(e.id, e.title, {labels.field_named(a): b for a, b in e.fields if b}) for e in found]
        for kind, found in zip(Section, sections, strict=True)
    }


@given(layouts)
@settings(max_examples=80)
def test_every_layout_says_the_same_and_reads_back_byte_for_byte(text):
    assert said(text) == SAID
    assert Document(PATH, text).text == text


typed = st.lists(
    st.sampled_from([*"|*_`\\:：;— \na核", "## Decision log", "- A9: x", "; Reason: x", "---"]),
    max_size=8,
).map(lambda pieces: f"x{''.join(pieces)}y")


@given(layouts, typed, st.sampled_from([Field.RECONSIDER_IF, Field.TEST]))
@settings(max_examples=80)
def test_in_any_layout_typed_text_stays_text_and_other_lines_stay(text, value, field):
    document = Document(PATH, text)
    document.set_fields(Section.ABANDONED, "A1-abc", {field: value})
    changed = document.text
    document.move_entry(Section.BOTTLENECKS, "B2", -1)
    document.retitle(Section.BOTTLENECKS, "B2", "spills")
    document.remove_entry(Section.STATE, "H3-abc")
    document.append_entry(Section.DECISIONS, "D3-abc", "new", {Field.REASON: value})
    (first, second), ((key, title, fields),) = SAID[Section.BOTTLENECKS], SAID[Section.ABANDONED]
    assert said(document.text) == {
        **SAID,
        Section.STATE: [],
        Section.BOTTLENECKS: [("B2", "spills", second[2]), first],
        Section.DECISIONS: [*SAID[Section.DECISIONS], ("D3-abc", "new", {Field.REASON: value})],
        Section.ABANDONED: [(key, title, {**fields, field: value})],
    }
    _, _, *lines = difflib.unified_diff(text.splitlines(), changed.splitlines())
    gone = [line[1:] for line in lines if line.startswith("-")]
    assert all("M 很小" in line or "---" in line or "ID" in line or "编号" in line for line in gone)
    assert ("\r" in text) == (document.text.count("\r\n") == document.text.count("\n"))


@given(layouts)
@settings(max_examples=30)
def test_in_any_layout_two_sides_changes_merge_as_if_made_in_turn(text):
    def ours(document):
        document.append_entry(Section.DECISIONS, "D3-our", "ours", {Field.OUTCOME: "keep"})
        document.remove_entry(Section.STATE, "H3-abc")
        document.append_entry(Section.BOTTLENECKS, "B3-our", "ours", {Field.STATE: "open"})

    def theirs(document):
        document.append_entry(Section.DECISIONS, "D3-the", "theirs", {Field.OUTCOME: "keep"})
        document.set_fields(Section.ABANDONED, "A1-abc", {Field.TEST: "gpu changed"})
        document.set_fields(Section.STATE, None, {Field.NEXT_STEP: "theirs"})

    def after(*edits):
        document = Document(PATH, text)
        for edit in edits:
            edit(document)
        return document.text

    merged, in_turn = merge(PATH, text, after(ours), after(theirs)), after(ours, theirs)
    assert said(merged) == said(in_turn)
    assert sorted(merged.split()) == sorted(in_turn.split())
    assert read_entries(Document(PATH, merged)).next_step == "theirs"


@pytest.mark.parametrize(
    "text", ["a; Reason: b", "- Reason: b", "甲；原因：乙", "a — Why: <!---->"]
)
def test_text_like_a_field_stays_text_within_a_one_line_entry(text):
    document = Document(PATH, f"{BLANK}\n- A1: Split-K; Reconsider if: never; Reason: slow\n")
    document.set_fields(Section.ABANDONED, "A1", {Field.RECONSIDER_IF: text})
    document.retitle(Section.ABANDONED, "A1", text)
    (found,) = read_entries(document).directions
    assert (found.title, found.reconsider_if, found.reason) == (text, text, "slow")


TABLE = """
| # | Bottleneck | Evidence |
|---|---|---|
| 1 | bank conflicts | P1 |
| 2 | spills

Ranked on Monday.

- launch overhead
"""


def test_a_table_without_ids_can_be_ranked_and_resolved_and_stays_a_table(measured):
    path = measured.kernel.memory_path
    path.write_text(BLANK.replace("## Bottlenecks\n", f"## Bottlenecks\n{TABLE}"))
    notes.rank_bottleneck(measured.kernel, measured.memory.bottlenecks[0], 1)
    notes.resolve_bottleneck(measured.kernel, measured.memory.bottlenecks[0], True)
    memory = measured.memory
    assert [(each.title, each.resolved, each.evidence) for each in memory.bottlenecks] == [
        ("spills", True, ()),
        ("bank conflicts", False, ("P1",)),
        ("launch overhead", False, ()),
    ]
    assert memory.headings[Section.BOTTLENECKS].text == "Ranked on Monday."
    assert MarkdownIt().enable("table").render(path.read_text()).count("<td>") == 8
    with pytest.raises(Refusal, match="not in one table or list"):
        notes.rank_bottleneck(measured.kernel, memory.bottlenecks[1], 1)


def test_lists_and_tables_in_an_entrys_notes_are_not_entries():
    remarks = "- tried twice\n- A1: see above\n\n| Case | Latency |\n|---|---|\n| small | 2 us |\n"
    memory = read_entries(Document(PATH, f"{BLANK}\n### A1: Split-K\n\n{remarks}\n- A2: Unroll\n"))
    assert [(each.id, each.title) for each in memory.directions] == [
        ("A1", "Split-K"),
        ("A2", "Unroll"),
    ]
    assert "| small | 2 us |" in memory.directions[0].notes


def test_an_editors_save_during_an_operation_is_kept(measured):
    path = measured.kernel.memory_path
    with store.editing(path) as edit:
        edit.document.append_entry(Section.ABANDONED, "A9-abc", "ktui's", {})
        path.write_text(path.read_text() + "\n### A9: typed meanwhile\n")
    assert [each.title for each in measured.memory.directions[-2:]] == ["ktui's", "typed meanwhile"]
    with pytest.raises(Refusal, match="has just been edited"), store.editing(path) as edit:
        edit.document.set_body(Section.CONTRACT, "ktui's")
        path.write_text(path.read_text().replace("- Constraints:", "- Constraints: mine"))
    assert "Constraints: mine" in measured.memory.contract


@pytest.mark.parametrize("piece", ["<!--\n", " ", "#", "*", "("])
def test_no_repeated_text_makes_reading_hang(piece):
    """Were any of these quadratic, it would outlast the tests' time limit."""
    filler = piece * (30_000 if "\n" in piece else 300_000)
    text = f"{BLANK}\n### A1: a{filler}b\n\n- Reason: a{filler}b\n\n- A2: a{filler}b\n## a{filler}b"
    assert read_entries(Document(PATH, text)).directions[0].id == "A1"


def test_a_file_past_a_limit_is_refused(measured):
    path = measured.kernel.memory_path
    path.write_text(BLANK + "\n" * 1_000_000)
    with pytest.raises(InputError, match="more than 1,000,000 lines"):
        store.read_memory(path)
    with path.open("wb") as file:
        file.truncate((64 << 20) + 1)
    with pytest.raises(InputError, match="larger than 64 MB"):
        store.read_memory(path)


def test_the_first_frame_reads_the_latest_entries_of_a_long_log(tmp_path):
    entries = "".join(f"\n### D{n}-abc: idea\n\n- Outcome: keep\n" for n in range(1, 301))
    (path := tmp_path / "memory.md").write_text(BLANK.replace("log\n", f"log\n{entries}"))
    whole, latest = store.read_memory(path), store.read_latest(path)
    assert [each.id for each in latest.decisions] == [each.id for each in whole.decisions[200:]]
    assert latest.contract == whole.contract
