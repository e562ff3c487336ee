"""Making commits through an index of their own, and bringing the user's index up to date."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ktui.errors import Refusal
from ktui.language import tr
from ktui.project.contents import FileMode
from ktui.project.git import listing, literal, scratch_folder
from ktui.project.repository import Blob, Repository, blob_of

Blobs = Mapping[str, Blob | None]
"""Files by their paths. None stands for no file."""


@contextmanager
def scratch_index(
    repository: Repository, commit: str | None, blobs: Blobs, from_disk: Collection[str] = ()
) -> Iterator[Path]:
    """Make an index of `commit`, with `blobs` and the working tree's `from_disk` put over it."""
    with scratch_folder() as folder:
        index = folder / "index"
        if commit:
            repository.run("read-tree", commit, index=index)
        put_in_index(repository, index, blobs)
        if from_disk:
            options = ("--add", "--remove", "-z", "--stdin")
            repository.run("update-index", *options, index=index, stdin=listing(from_disk))
        yield index


def put_in_index(repository: Repository, index: Path, blobs: Blobs) -> None:
    """Add, replace or remove these files in a scratch index."""
    present = [f"{b.mode} {b.id}\t{repository.prefix}{path}" for path, b in blobs.items() if b]
    absent = [path for path, blob in blobs.items() if blob is None]
    if absent:
        options = ("--force-remove", "-z", "--stdin")
        repository.run("update-index", *options, index=index, stdin=listing(absent))
    if present:
        repository.run("update-index", "-z", "--index-info", index=index, stdin=listing(present))


def indexed(repository: Repository, paths: Collection[str], index: Path | None = None) -> Blobs:
    """These files as an index has them, by default the user's."""
    found = {}
    for row in repository.rows("ls-files", "--stage", "-z", index=index) if paths else ():
        details, _, path = row.partition("\t")
        mode, blob_id, _ = details.split()
        found[path] = blob_of(mode, blob_id)
    return {path: found.get(path) for path in paths}


def staged(repository: Repository, paths: Collection[str]) -> Blobs:
    """Those of `paths` that the user's index has otherwise than HEAD."""
    options = ("--cached", "--relative", "--name-only", "-z")
    changed = repository.rows("diff-index", *options, "HEAD", "--")
    return indexed(repository, set(changed).intersection(paths))


def with_known_modes(repository: Repository, blobs: Blobs, committed: Blobs) -> Blobs:
    """Where git is told not to trust the disk's executable bit, take the committed file's."""
    if repository.optional("config", "--type=bool", "core.fileMode") != "false":
        return blobs
    known = dict(blobs)
    for path, blob in blobs.items():
        if blob and blob.mode is not FileMode.LINK:
            old = committed.get(path)
            is_executable = old is not None and old.mode is FileMode.EXECUTABLE
            known[path] = replace(
                blob, mode=FileMode.EXECUTABLE if is_executable else FileMode.PLAIN
            )
    return known


def commit_files(repository: Repository, paths: Collection[str], message: str) -> None:
    """Commit exactly these files of the working tree. What else is staged stays so."""
    if repository.resolve("MERGE_HEAD"):
        raise Refusal(tr("A merge is in progress. Finish or abort it first."))
    with scratch_index(repository, repository.resolve("HEAD"), {}, paths) as index:
        commit_index(repository, index, message)
    unstage(repository, paths)


def commit_index(
    repository: Repository, index: Path, message: str, *, is_checked: bool = True
) -> str:
    """Commit a scratch index, with the user's hooks and signing. Their index is left behind."""
    if repository.git_path("index.lock").exists():
        raise Refusal(tr("Another git command is using this repository (index.lock exists)."))
    options = ["--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"]
    if not is_checked:
        options.append("--no-verify")
    repository.run("commit", *options, index=index, stdin=message.encode())
    return repository.text("rev-parse", "HEAD")


def commit_aside(repository: Repository, index: Path, message: str, ref: str) -> str:
    """Record a scratch index as a commit on top of HEAD, which only `ref` leads to."""
    tree = repository.text("write-tree", index=index)
    commit = repository.text("commit-tree", tree, "-p", "HEAD", stdin=message.encode())
    repository.run("update-ref", ref, commit)
    return commit


def catch_up_index(repository: Repository, before: str, commit: str, was_staged: Blobs) -> None:
    """Give the user's index what `commit` changed, except where something was staged since."""
    if not repository.contains("HEAD", commit):
        return
    then = {path: each.old for path, each in repository.differences(before, commit).items()}
    then |= was_staged
    now = indexed(repository, then)
    unstage(repository, [path for path in then if now[path] == then[path]])


def unstage(repository: Repository, paths: Collection[str]) -> None:
    """Make these files in the user's index as HEAD has them."""
    if paths:
        options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
        repository.run("reset", *options, stdin=listing(literal(paths)))


def take_back(repository: Repository, commit: str, aside: str) -> bool:
    """Drop a commit that is HEAD or the ref `aside`. One that was built upon has to stay."""
    if repository.resolve(aside) == commit:
        repository.run("update-ref", "-d", aside)
    elif repository.resolve("HEAD") == commit:
        repository.run("update-ref", "-m", "ktui: take back", "HEAD", f"{commit}^", commit)
    else:
        return False
    return True
