"""Documents that are written again, around what people have written in them."""

import asyncio
from collections import Counter

import pytest
from driving import driving
from histories import History
from hypothesis import given
from hypothesis import strategies as st
from published import check_published, contents, docgen

from ktui.documents import publishing
from ktui.documents.sections import MARKER, merge
from ktui.errors import InputError, Refusal
from ktui.language import Language

pytestmark = pytest.mark.recorded

PAGE = "docs/kernel-opt/scale.md"
LABEL = "(moved)"

_LINES = st.lists(st.sampled_from(["", "| a |", "| b |", "## H", "text", "```"]), max_size=7)
_PAGES = st.dictionaries(
    st.sampled_from("abcd"), _LINES.map(lambda lines: "\n".join(["top", *lines])), min_size=1
).map(lambda page: dict(sorted(page.items())))
_ENDINGS = st.sampled_from(["\n", "\r\n", "\r"])
_EDITS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 2), st.booleans()), max_size=3)


@given(st.lists(st.tuples(_PAGES, _EDITS), min_size=2, max_size=4), _ENDINGS)
def test_no_line_of_a_person_is_lost_or_doubled(rounds, ending):
    text, count = "", 0
    for page, edits in rounds:
        before = Counter(line for line in text.splitlines() if line.startswith("mine"))
        text = merge(text, page, LABEL).text
        assert Counter(line for line in text.splitlines() if line.startswith("mine")) == before
        assert merge(text, page, LABEL).text == text
        lines = text.splitlines()
        for place, removed, is_written in edits:
            count += 1
            start = place % (len(lines) + 1)
            lines[start : start + removed] = [f"mine {count}"] * is_written
        text = ending.join([*lines, ""])


@given(_PAGES, _PAGES)
def test_without_a_persons_text_an_update_equals_a_first_writing(old, new):
    updated = merge(merge("", old, LABEL).text, new, LABEL).text
    assert updated == merge("", new, LABEL).text


def _updated(old, edit, new):
    merged = merge(edit(merge("", {"a": old}, LABEL).text), {"a": new}, LABEL)
    return [line for line in merged.text.splitlines() if not MARKER.match(line)], merged.displaced


def test_a_reworded_line_holds_until_its_figure_changes():
    def reword(text):
        return text.replace("takes 2 us", "needs just 2 us")

    assert _updated("takes 2 us\n\nold", reword, "takes 2 us\n\nnew") == (
        ["needs just 2 us", "", "new"],
        (),
    )
    assert _updated("takes 2 us", reword, "takes 1 us") == (
        ["takes 1 us", "", LABEL, "", "needs just 2 us"],
        ("needs just 2 us",),
    )


def test_a_deleted_paragraph_stays_deleted():
    lines, _ = _updated(
        "one\n\ntwo\n\nold", lambda t: t.replace("two\n\n", ""), "one\n\ntwo\n\nnew"
    )
    assert lines == ["one", "", "new"]


@given(_ENDINGS, st.sampled_from(["", "\ufeff"]))
def test_a_file_stays_as_its_editor_saved_it(ending, mark):
    old, new = (merge("", {"a": f"one\n\n{last}"}, LABEL).text for last in ("old", "new"))
    updated = merge(mark + old.replace("\n", ending), {"a": "one\n\nnew"}, LABEL)
    assert updated.text == mark + new.replace("\n", ending)


def test_a_section_that_lost_its_comment_is_not_written_twice():
    page = {"a": "one", "b": "two"}
    written = merge("", page, LABEL).text
    bare = "".join(line for line in written.splitlines(True) if "ktui:b" not in line)
    assert merge(bare, page, LABEL).text == written


def test_a_document_grows_around_its_readers_text(project):
    history = History(project)
    history.step("Fuse the two kernels", 2)
    project.write("docs/kernel-notes/README.md", "# Our notes\n\nRead these first.\n")
    assert "is kept" in docgen(project).notices[0]
    mine = "Ask Wei before changing this.\n\n"
    text = project.read(PAGE).replace("## Kept steps\n\n", f"## Kept steps\n\n{mine}")
    project.write(PAGE, f"{text}\n## Deployment\n\nShips in the next release.\n")
    project.commit()
    before = contents(project)
    stamps = [path.stat().st_mtime_ns for path in before]
    assert not docgen(project).changed
    assert contents(project) == before and [p.stat().st_mtime_ns for p in before] == stamps

    history.step("Use vectorised loads", 1.25)
    assert not docgen(project).notices
    check_published(project.root)
    text = project.read(PAGE)
    assert f"## Kept steps\n\n{mine}" in text and text.endswith("Ships in the next release.\n")
    assert text.index("### D1") < text.index("### D2") and "[320 us]" in text
    assert project.read("docs/kernel-notes/README.md").startswith("# Our notes\n\nRead these")

    docgen(project, language=Language.ZH)
    text = project.read(PAGE)
    assert text.count(mine) == text.count("## Deployment") == 1 and "Kept steps" not in text


def test_a_plot_that_was_edited_is_left_alone(project):
    history = History(project)
    history.step("Fuse the two kernels", 2)
    docgen(project)
    plot = project.root / "docs/kernel-opt/scale.progress.svg"
    plot.write_text(edited := plot.read_text().replace("Speed-up by", "Our"))
    history.step("Use vectorised loads", 1.25)
    assert "edited by hand" in docgen(project).notices[0]
    assert plot.read_text() == edited


def test_a_file_that_cannot_be_merged_is_named_and_nothing_is_written(project):
    docgen(project)
    written = (project.root / PAGE).read_bytes()
    project.write("spec.py", f"'Doubles x.'\n{project.read('spec.py')}")
    for content, cause in (
        (b"<<<<<<< HEAD\n" + written, "merge conflict"),
        (written.replace(b"format 1", b"format 2"), "Upgrade ktui"),
        (written + "说明".encode("gbk"), "not UTF-8"),
    ):
        (project.root / PAGE).write_bytes(content)
        before = contents(project)
        with pytest.raises(InputError, match=rf"scale\.md.*{cause}"):
            docgen(project)
        assert contents(project) == before


def test_an_edit_after_the_preview_is_not_overwritten(project):
    planned = publishing.plan(project.kernel)
    project.write(PAGE, "Mine.\n")
    with pytest.raises(Refusal, match="has changed since it was read"):
        publishing.write(planned)
    assert list(contents(project).values()) == [b"Mine.\n"]


def test_nothing_is_written_outside_the_repository(project, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (project.root / "docs").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="outside"):
        docgen(project)
    assert not any((tmp_path / "elsewhere").iterdir())


def test_the_view_asks_previews_and_writes(project):
    async def play():
        async with driving(project.root, (80, 24)) as app:
            await app.opens("LinesForm", "D")
            assert "What it computes" in app.text and "Target hardware" in app.text
            await app.type("Doubles x[i] <fast>")
            await app.press("tab")
            await app.type("H100")
            await app.opens("DocumentsScreen", "ctrl+s")
            await app.sees("Doubles x[i] <fast>")
            assert "Not found" not in app.text and not contents(project)
            await app.press("w")
            await app.sees("up to date")
            assert "Target hardware: H100" in project.read(PAGE)
            await app.opens("HomeScreen", "escape")
            project.write("spec.py", f"'Twice x, plus one.'\n{project.read('spec.py')}")
            await app.opens("DocumentsScreen", "D")
            await app.press("d")
            await app.sees("+Twice x, plus one.")
            await app.press("l", "w")
            await app.until(lambda: "## 算子功能" in project.read(PAGE))

    asyncio.run(play())
