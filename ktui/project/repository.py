"""Every use of git. Commits and patches go through an index of their own, never the user's."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.storage import files

_SYMBOLIC_LINK = "120000"
_EXECUTABLE = "100755"
_SUBMODULE = "160000"
# merge-file exits with the number of conflicts, up to this.
_MOST_CONFLICTS = 127
# Even a scratch index calls hooks and the file monitor, which may be scripts of the repository.
_NO_HOOKS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=")

BlobIds = dict[str, str | None]
"""Each path's mode and content, as git names them. None where there is no such file."""


@dataclass(frozen=True)
class Blob:
    """A file in a commit."""

    id: str
    mode: str
    size: int

    @property
    def is_link(self) -> bool:
        return self.mode == _SYMBOLIC_LINK

    @property
    def is_executable(self) -> bool:
        return self.mode == _EXECUTABLE


@dataclass(frozen=True)
class Commit:
    """A line of the log."""

    id: str
    date: str
    subject: str


@dataclass(frozen=True)
class GitState:
    """What is checked out. `branch` is None when detached, and `head` before the first commit."""

    branch: str | None
    head: str | None


class Repository:
    """A git working tree. Paths are relative to its root and never read as patterns.

    Git inherits `lock`, so that if ktui is killed, nobody goes on before git has finished.
    """

    def __init__(self, root: Path, lock: int | None = None) -> None:
        # GitPython takes 90 ms to import, which the app's first frame does not wait for.
        try:
            import git
        except ImportError as error:
            raise InputError(tr("git is not installed, or not on the PATH.")) from error
        self.root = root
        self._git = git.Git(root)
        self._inherited = () if lock is None else (lock,)

    def _run(
        self, *arguments: str, index: Path | None = None, stdin: bytes = b"", allowed: int = 0
    ) -> bytes:
        """Git's output. Raises for an exit status above `allowed`."""
        environment = {"GIT_OPTIONAL_LOCKS": "0"}
        if index:
            environment["GIT_INDEX_FILE"] = str(index)
        commits = arguments[0] == "commit"
        command = ["git", "-c", "core.quotepath=off"]
        if not commits:
            command += _NO_HOOKS
        # A file, as a pipe would end early if ktui were killed, and git would go on with half.
        with files.naming(self.root), tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            started = self._git.execute(
                [*command, *arguments],
                istream=source,
                env=environment,
                as_process=True,
                pass_fds=self._inherited,
                # Killed along with ktui, git would leave its lock files behind. But hooks and
                # signing may need the terminal.
                start_new_session=not (commits and os.isatty(0)),
            )
            process = started.proc
            assert process
            try:
                output, errors = process.communicate()
            finally:
                process.terminate()
                process.wait()
        if not 0 <= process.returncode <= allowed:
            cause = (errors.strip() or output.strip()).decode(errors="replace")
            raise InputError(f"git {arguments[0]}: {cause or process.returncode}")
        return bytes(output)

    def _text(self, *arguments: str, index: Path | None = None) -> str:
        return os.fsdecode(self._run(*arguments, index=index)).strip()

    def _names(self, *arguments: str, index: Path | None = None) -> list[str]:
        output = self._run(*arguments, index=index)
        return [os.fsdecode(name) for name in output.split(b"\0") if name]

    def _optional(self, *arguments: str) -> str | None:
        try:
            return self._text(*arguments) or None
        except InputError:
            return None

    def create(self) -> None:
        """Start a repository here, with an identity of its own if git knows none."""
        self._run("init", "--quiet")
        for key, value in (("user.name", "ktui"), ("user.email", "ktui@example.invalid")):
            if not self._optional("config", key):
                self._run("config", key, value)

    def configure(self, key: str, value: str) -> None:
        """Set a key in the repository's own config, unless git already has that value."""
        if self._optional("config", key) != value:
            self._run("config", key, value)

    def state(self) -> GitState:
        """The branch and the commit that are checked out."""
        # Unlike the optional queries, this one reports a repository that git refuses to read.
        branch = self._text("branch", "--show-current")
        return GitState(branch or None, self.resolve("HEAD"))

    def resolve(self, revision: str) -> str | None:
        """The full id of the commit that `revision` names."""
        return self._optional("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def has(self, commit: str, path: str) -> bool:
        """Whether the commit has this path."""
        return bool(self._optional("rev-parse", "--verify", "--end-of-options", f"{commit}:{path}"))

    def find_commit(self, trailer: str) -> str | None:
        """The newest commit with this line in its message. Unlike an id, it survives a rebase."""
        pattern = f"--grep=^ *{trailer}$"
        return self._optional("log", "-1", "--format=%H", pattern, "HEAD", "--glob=refs/ktui/*")

    def find_commit_since(self, start: str, trailer: str) -> str | None:
        """The newest commit with this line, on any branch after `start`. Raises if git fails."""
        places = ("HEAD", "--branches", "--glob=refs/ktui/*", f"^{start}")
        return self._text("rev-list", "-1", f"--grep=^ *{trailer}$", *places) or None

    def contains(self, commit: str, ancestor: str) -> bool:
        """Whether `ancestor` is in the history of `commit`."""
        return self._optional("rev-list", "--count", f"{commit}..{ancestor}") == "0"

    def log(self, commit: str, paths: Collection[str], without: str, limit: int) -> list[Commit]:
        """The latest changes to these paths, but for those with a line that starts `without`."""
        options = (f"-{limit}", "--no-merges", "--no-show-signature", "--format=%H %as %s", "-z")
        skipped = ("--invert-grep", f"--grep=^ *{without}")
        rows = self._names("log", *options, *skipped, commit, "--", *_literal(paths))
        return [Commit(*row.split(" ", 2)) for row in rows]

    def committed_since(self, commit: str, paths: Collection[str]) -> bool:
        """Whether HEAD has commits to these paths that `commit` lacks."""
        return bool(self._text("rev-list", "-1", f"{commit}..HEAD", "--", *_literal(paths)))

    def last_foreign_commit(self, since: str, paths: Collection[str]) -> str | None:
        """The newest change to these paths after `since` that is a merge, or someone else's."""
        options = ("--first-parent", "--format=%H %P%x00%ae", f"{since}..HEAD")
        rows = self._text("log", *options, "--", *_literal(paths)).splitlines()
        if not rows:
            return None
        identity = self._optional("var", "GIT_AUTHOR_IDENT") or ""
        for row in rows:
            ids, _, author = row.partition("\0")
            commit, *parents = ids.split()
            if len(parents) > 1 or f"<{author}>" not in identity:
                return commit
        return None

    def untracked_files(self) -> list[str]:
        """Files that git neither tracks nor ignores."""
        return self._names("ls-files", "--others", "--exclude-standard", "-z")

    def modified_files(self) -> list[str]:
        """Tracked files that are not as HEAD has them."""
        return self._names("diff", "--name-only", "--no-renames", "-z", "HEAD", "--")

    def uncommitted(self, paths: Collection[str]) -> list[str]:
        """Those of `paths` that are new, or not as HEAD has them."""
        options = ("--porcelain", "--no-renames", "--untracked-files=all", "-z")
        rows = self._names("status", *options, "--", *_literal(paths))
        return [row[len("XY ") :] for row in rows]

    def outside_commits(self) -> list[str]:
        """What no commit holds: ignored files and folders, and submodules."""
        options = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
        paths = [path.rstrip("/") for path in self._names("ls-files", *options)]
        if (self.root / ".gitmodules").exists():
            staged = self._names("ls-files", "--stage", "-z")
            paths += [row.partition("\t")[2] for row in staged if row.startswith(_SUBMODULE)]
        return paths

    def blobs(self, commit: str) -> dict[str, Blob]:
        """The commit's files, by path."""
        found = {}
        for row in self._names("ls-tree", "-r", "-l", "-z", commit):
            details, _, path = row.partition("\t")
            mode, kind, blob_id, size = details.split()
            if kind == "blob":
                found[path] = Blob(blob_id, mode, int(size))
        return found

    def contents(self, blobs: Collection[Blob]) -> list[bytes]:
        """The content of each blob, from one call of git."""
        request = "".join(f"{blob.id}\n" for blob in blobs).encode()
        output = self._run("cat-file", "--batch", "--buffer", stdin=request)
        found, offset = [], 0
        for blob in blobs:
            start = output.index(b"\n", offset) + 1
            found.append(output[start : start + blob.size])
            offset = start + blob.size + 1
        return found

    def visible_files(self, *paths: str) -> list[str]:
        """Files that are tracked, or untracked and not ignored."""
        options = ("--cached", "--others", "--exclude-standard", "-z")
        return sorted(set(self._names("ls-files", *options, "--", *_literal(paths))))

    @contextmanager
    def _index_with(self, commit: str | None, paths: Collection[str]) -> Iterator[Path]:
        """A scratch index that holds `commit`, with `paths` as they are in the working tree."""
        with _scratch() as folder:
            index = folder / "index"
            self._run("read-tree", commit or "--empty", index=index)
            listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
            options = ("--add", "--remove", "-z", "--stdin")
            self._run("update-index", *options, index=index, stdin=listing)
            yield index

    def patch(self, commit: str, paths: Collection[str]) -> bytes:
        """The working tree's changes to `paths` since `commit`, new files included."""
        with self._index_with(commit, paths) as index:
            # Plumbing, so that the user's diff settings cannot make the patch unusable.
            return self._run("diff-index", "--cached", "--patch", "--binary", commit, index=index)

    def diff(self, before: str, after: str, paths: Collection[str]) -> bytes:
        """The changes to `paths` between two commits, as a patch."""
        return self._run("diff-tree", "-r", "--patch", before, after, "--", *_literal(paths))

    def patched_paths(self, patch: bytes) -> list[str]:
        """The files that a patch changes."""
        rows = self._run("apply", "--numstat", "-z", stdin=patch).split(b"\0")
        return [os.fsdecode(row.split(b"\t", 2)[2]) for row in rows if row]

    def apply(self, patch: bytes) -> None:
        """Apply a patch to the working tree, whole or not at all, merging with later changes."""
        paths = self.patched_paths(patch)
        with self._index_with(self.resolve("HEAD"), paths) as index:
            before = self._text("write-tree", index=index)
            options = ("--cached", "--3way", "--whitespace=nowarn")
            self._run("apply", *options, index=index, stdin=patch)
            merged = self._run("diff-index", "--cached", "-p", "--binary", before, index=index)
        if merged:
            self._run("apply", "--whitespace=nowarn", stdin=merged)

    def merge_lines(self, base: str, ours: str, theirs: str) -> str:
        """Merge two versions of a text as git does, with markers where they conflict."""
        with _scratch() as folder:
            texts = {"ours": ours, "base": base, "theirs": theirs}
            for name, text in texts.items():
                (folder / name).write_bytes(text.encode())
            options = ["--stdout", *(f"-L{name}" for name in texts)]
            paths = (str(folder / name) for name in texts)
            return self._run("merge-file", *options, *paths, allowed=_MOST_CONFLICTS).decode()

    def merge_base_of(self, path: str) -> bytes:
        """The file as both sides of a conflict started from it. Empty if git no longer says."""
        blob = self._optional("rev-parse", "--verify", f":1:{path}")
        return self._run("cat-file", "blob", blob) if blob else b""

    def _indexed_ids(self, paths: Collection[str], index: Path | None = None) -> BlobIds:
        rows = (row.partition("\t") for row in self._names("ls-files", "-s", "-z", index=index))
        found = {path: details.rpartition(" ")[0] for details, _, path in rows}
        return {path: found.get(path) for path in paths}

    def committed_ids(self, commit: str, paths: Collection[str]) -> BlobIds:
        """The ids of these paths in a commit."""
        blobs = self.blobs(commit) if paths else {}
        ids: BlobIds = dict.fromkeys(paths)
        for path in blobs.keys() & paths:
            ids[path] = f"{blobs[path].mode} {blobs[path].id}"
        return ids

    def working_ids(self, paths: Collection[str]) -> BlobIds:
        """The ids that these paths would have if they were committed as they are."""
        if not paths:
            return {}
        with self._index_with("HEAD", paths) as index:
            return self._indexed_ids(paths, index)

    def staged_ids(self, paths: Collection[str]) -> BlobIds:
        """The ids of those paths that the user's index has otherwise than HEAD."""
        changed = self._names("diff-index", "--cached", "--name-only", "-z", "HEAD")
        staged = set(changed).intersection(paths)
        return self._indexed_ids(staged) if staged else {}

    def save_staged(self, staged: BlobIds, ref: str) -> None:
        """Record staged text as a commit on top of HEAD, which only `ref` leads to."""
        listing = b"".join(os.fsencode(f"{blob}\t{path}\0") for path, blob in staged.items())
        with self._index_with("HEAD", ()) as index:
            self._run("update-index", "-z", "--index-info", index=index, stdin=listing)
            self._commit_to(ref, index, "What was staged before a keep\n")

    def commit(self, paths: Collection[str], message: str) -> None:
        """Commit exactly these paths, running the user's hooks. What else is staged stays so."""
        self.commit_past_index(paths, message)
        self._unstage(paths)

    def commit_past_index(self, paths: Collection[str], message: str) -> str:
        """Commit exactly these paths, leaving the user's index behind until `catch_up_index`."""
        if any(self.resolve(name) for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")):
            raise Refusal(tr("A merge is in progress. Finish or abort it first."))
        if self.git_path("index.lock").exists():
            raise Refusal(tr("Another git command is using this repository (index.lock exists)."))
        head = self.resolve("HEAD")
        with self._index_with(head, paths) as index:
            options = ("--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")
            self._run("commit", *options, index=index, stdin=message.encode())
        return self._text("rev-parse", "HEAD")

    def catch_up_index(self, before: str, commit: str, staged: BlobIds) -> None:
        """Give the index what `commit` changed, except where something was staged since."""
        if self.contains("HEAD", commit):
            changed = self._names("diff-tree", "-r", "--name-only", "-z", before, commit)
            then = self.committed_ids(before, changed) | staged
            self._unstage(_agreeing(self._indexed_ids(then), then))

    def _unstage(self, paths: Collection[str]) -> None:
        if paths:
            listing = b"".join(os.fsencode(spec) + b"\0" for spec in _literal(paths))
            options = ("--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
            self._run("reset", *options, stdin=listing)

    def git_path(self, name: str) -> Path:
        """Where a file of the git directory is, also from a linked working tree."""
        return self.root / self._text("rev-parse", "--git-path", name)

    def commit_aside(self, paths: Collection[str], message: str, ref: str) -> str:
        """Record these paths under `ref`, leaving the branch and the index alone."""
        with self._index_with("HEAD", paths) as index:
            return self._commit_to(ref, index, message)

    def _commit_to(self, ref: str, index: Path, message: str) -> str:
        tree = self._text("write-tree", index=index)
        commit = self._run("commit-tree", tree, "-p", "HEAD", stdin=message.encode())
        self._run("update-ref", ref, commit.decode().strip())
        return commit.decode().strip()

    def delete_ref(self, ref: str) -> None:
        """Delete a ref, if it exists."""
        self._run("update-ref", "-d", ref)

    def take_back(self, commit: str, aside: str) -> bool:
        """Drop a commit that is HEAD or the ref `aside`. One that was built upon has to stay."""
        if self.resolve(aside) == commit:
            self.delete_ref(aside)
        elif self.resolve("HEAD") == commit:
            self._run("update-ref", "-m", "ktui: take back", "HEAD", f"{commit}^", commit)
        else:
            return False
        return True

    def restore(self, commit: str, edits: BlobIds) -> list[str]:
        """Put files back as `commit` has them, each in one step, deleting those that it lacks.

        Only a file that still is as in `edits` is touched. The others are returned. A staged copy
        of an edit is unstaged. Any other staged text is the only copy of itself, and stays.
        """
        if not edits:
            return []
        wanted = self.committed_ids(commit, edits)
        with self._index_with(commit, ()) as index:
            ready = index.with_name("files")
            known = (path for path in edits if wanted[path])
            self._run("checkout-index", f"--prefix={ready}/", "--", *known, index=index)
            present = self.working_ids(edits)
            for path in _agreeing(edits, present):
                if wanted[path]:
                    files.copy_atomically(ready / path, self.root / path)
                else:
                    files.remove(self.root / path)
        self._unstage(_agreeing(self.staged_ids(edits), edits))
        return [path for path in edits if present[path] not in (edits[path], wanted[path])]


@contextmanager
def _scratch() -> Iterator[Path]:
    place = Path(tempfile.tempdir or "/tmp")
    with files.naming(place), tempfile.TemporaryDirectory(prefix="ktui-") as folder:
        yield Path(folder)


def _agreeing(ids: BlobIds, others: BlobIds) -> list[str]:
    """Those paths of `ids` that are the same in `others`."""
    return [path for path, blob in ids.items() if blob == others[path]]


def _literal(paths: Collection[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]
