"""Merging versions of a file, and making and applying patches, all away from the working tree."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.project.commits import Blobs, indexed, put_in_index, scratch_index
from ktui.project.contents import Content, read_content
from ktui.project.git import Git, rows_of, scratch_folder
from ktui.project.repository import Repository

# merge-file exits with the number of conflicts, up to this.
_MOST_CONFLICTS = 127


class Conflict(Exception):
    """Two edits change the same lines of a file, or lines next to each other."""


@dataclass(frozen=True)
class Rewrite:
    """One file before and after an edit. None stands for no file."""

    before: Content | None
    after: Content | None

    @property
    def backwards(self) -> "Rewrite":
        """The edit that takes this one out."""
        return Rewrite(self.after, self.before)


class OnConflict(Enum):
    """What a merge does where both versions change the same lines."""

    RAISE = auto()
    MARK = auto()
    TAKE_THEIRS = auto()


def merge_lines(git: Git, base: bytes, ours: bytes, theirs: bytes, rule: OnConflict) -> bytes:
    """Merge two versions of a text as git does."""
    with scratch_folder() as folder:
        texts = {"ours": ours, "base": base, "theirs": theirs}
        for name, text in texts.items():
            (folder / name).write_bytes(text)
        options = ["--stdout", *(f"-L{name}" for name in texts)]
        if rule is OnConflict.TAKE_THEIRS:
            options.append("--theirs")
        paths = (str(folder / name) for name in texts)
        if rule is OnConflict.MARK:
            return git.run("merge-file", *options, *paths, allowed=_MOST_CONFLICTS)
        try:
            return git.run("merge-file", *options, *paths)
        except InputError as error:
            raise Conflict from error


def carried_over(
    git: Git, edit: Rewrite, onto: Content | None, rule: OnConflict = OnConflict.RAISE
) -> Content | None:
    """Make the same edit to another version of the file. Raises Conflict if it does not fit."""
    before, after = edit.before, edit.after
    if onto == before:
        return after
    if after in (before, onto):
        return onto
    if not (before and after and onto) or any(each.is_link for each in (before, after, onto)):
        raise Conflict
    mode = after.mode if onto.mode is before.mode else onto.mode
    texts = (before.data, onto.data, after.data)
    had_crlf, has_crlf, gets_crlf = map(_is_all_crlf, texts)
    if had_crlf == has_crlf == gets_crlf:
        return Content(merge_lines(git, *texts, rule), mode)
    # A working tree may have other line endings than a checkout writes: every line would differ.
    merged = merge_lines(git, _with_lf(texts[0]), _with_lf(texts[1]), _with_lf(texts[2]), rule)
    is_crlf = gets_crlf if has_crlf == had_crlf else has_crlf
    return Content(merged.replace(b"\n", b"\r\n") if is_crlf else merged, mode)


def _is_all_crlf(text: bytes) -> bool:
    return text.count(b"\r\n") == text.count(b"\n") > 0


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n") if _is_all_crlf(text) else text


def lacks(git: Git, content: Content | None, edit: Rewrite) -> bool:
    """Whether `content` is certain to have none of this edit: taking it out changes nothing."""
    with suppress(Conflict):
        return carried_over(git, edit.backwards, content) == content
    return False


def make_patch(repository: Repository, edits: Mapping[str, Rewrite]) -> bytes:
    """Write these edits as a patch. It is past the clean filters, as it may be committed."""
    if not edits:
        return b""
    before = {path: repository.store(path, edit.before) for path, edit in edits.items()}
    after = {path: repository.store(path, edit.after) for path, edit in edits.items()}
    with scratch_index(repository, None, before) as index:
        tree = repository.text("write-tree", index=index)
        put_in_index(repository, index, after)
        # Plumbing, so that the user's diff settings cannot make the patch unusable.
        options = ("--cached", "--patch", "--binary", "--relative")
        return repository.run("diff-index", *options, tree, index=index)


def patched_paths(repository: Repository, patch: bytes) -> list[str]:
    """The files that a patch changes."""
    rows = rows_of(_apply(repository, patch, "--numstat", "-z"))
    return [row.split("\t", 2)[2].removeprefix(repository.prefix) for row in rows]


def patched(repository: Repository, patch: bytes) -> dict[str, Rewrite]:
    """Work out what a patch makes of the working tree's files, merging it with later changes.

    Raises InputError if it no longer applies.
    """
    paths = patched_paths(repository, patch)
    today = {path: read_content(repository.root / path) for path in paths}
    before: Blobs = {path: repository.store(path, today[path]) for path in paths}
    try:
        after = _applied_to(repository, before, patch)
    except InputError:
        before = _patched_from(repository, patch, paths)
        after = _applied_to(repository, before, patch)
    results = {}
    for path in paths:
        edit = Rewrite(_written(repository, path, before), _written(repository, path, after))
        try:
            results[path] = Rewrite(today[path], carried_over(repository, edit, today[path]))
        except Conflict:
            raise InputError(
                tr("{path} has changed on the same or neighbouring lines.", path=path)
            ) from None
    return results


def _written(repository: Repository, path: str, blobs: Blobs) -> Content | None:
    blob = blobs[path]
    return repository.checked_out(path, blob) if blob else None


def _patched_from(repository: Repository, patch: bytes, paths: list[str]) -> Blobs:
    """The files that the patch was made from. It names them, and git has to have them still."""
    with scratch_folder() as folder:
        index = folder / "index"
        _apply(repository, patch, f"--build-fake-ancestor={os.fspath(index)}")
        return indexed(repository, paths, index)


def _applied_to(repository: Repository, blobs: Blobs, patch: bytes) -> Blobs:
    with scratch_index(repository, None, blobs) as index:
        _apply(repository, patch, "--cached", index=index)
        return indexed(repository, blobs, index)


def _apply(repository: Repository, patch: bytes, *options: str, index: Path | None = None) -> bytes:
    fixed = ("--whitespace=nowarn", f"--directory={repository.prefix}")
    return repository.run("apply", *fixed, *options, index=index, stdin=patch)
