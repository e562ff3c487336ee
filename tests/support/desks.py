"""A project for tests of which files a run compares and a decision touches."""

import ast
from pathlib import Path

from projects import Workshop
from recorded import recording_of, replay_as

from ktui import api
from ktui.loop.measure import devices, starting
from ktui.loop.setup import init_kernel

COLLEAGUE = ("-c", "user.name=Colleague", "-c", "user.email=colleague@example.invalid")


def lines(*changed, count=16):
    """A kernel with room for edits that git can merge: line N of its table is `changed[N]`."""
    table = dict(changed)
    rows = "".join(f"N{n} = {table.get(n, 0)}\n" for n in range(count))
    return f"{rows}\n\ndef scale(x):\n    return x * 2 + 1\n"


class Desk(Workshop):
    """A run is `faster` if the sides' code differs, and below the threshold if it does not."""

    def __init__(self, root, monkeypatch):
        super().__init__(root)
        self.baseline = {}
        monkeypatch.setattr(starting, "launch", self._launch)
        monkeypatch.setattr(devices, "probe", lambda _: recording_of("checked").environment)

    def _launch(self, folder, request):
        root = Path(request.baseline.root)
        paths = (path for path in root.rglob("*") if path.is_file())
        self.baseline = {str(path.relative_to(root)): path.read_bytes() for path in paths}
        old, new = (_code(side) for side in (request.baseline, request.candidate))
        replay_as("level" if old == new else "faster", folder, request)

    def begin(self, **texts):
        """Commit these Python files, named without their suffix."""
        for name, text in texts.items():
            self.write(f"{name}.py", text)
        self.commit("begin")

    def add_kernel(self, name, text):
        self.write(f"{name}.py", text)
        init_kernel(self.root, name, f"{name}.py:scale", "spec.py", None)
        self.commit(name)

    def named(self, name):
        return api.open_project(self.root).kernel(name)

    def measure(self, name="scale"):
        return api.bench(self.named(name)).wait()

    def open(self, name="scale", **options):
        evidence = self.measure(name).id
        kernel = self.named(name)
        return api.propose(
            kernel, "An idea", evidence=evidence, expect=9, different_idea=True, **options
        )

    def keep(self, name="scale", **options):
        self.measure(name)
        return api.decide(self.named(name), "keep", reason="faster", **options)

    def discard(self, name="scale", **options):
        kernel = self.named(name)
        return api.decide(kernel, "discard", reason="no gain", reconsider_if="never", **options)

    def edited(self, name="scale"):
        """Each edited file's belonging."""
        return {each.path: each.belonging for each in api.change(self.named(name))}

    def differing(self, name="scale"):
        """Benchmark, and return the baseline's text of each file in which the sides differ."""
        self.measure(name)
        today = (path for path in self.root.rglob("*.py") if "kernel-memory" not in path.parts)
        paths = {*self.baseline, *(str(path.relative_to(self.root)) for path in today)}
        found = {}
        for path in (each for each in paths if each.endswith(".py") and ".git/" not in each):
            old, file = self.baseline.get(path), self.root / path
            if old != (file.read_bytes() if file.is_file() else None):
                found[path] = old and old.decode()
        return found

    def colleague_commits(self, path, text, branch="theirs", identity=COLLEAGUE, start="main"):
        """Put a commit on another branch, and leave this working tree as it is."""
        elsewhere = Workshop(self.root.with_name(f"elsewhere-{branch}"))
        if not elsewhere.root.exists():
            self.git("worktree", "add", "--quiet", "-b", branch, str(elsewhere.root), start)
        elsewhere.write(path, text)
        elsewhere.git("add", "--all")
        elsewhere.git(*identity, "commit", "--quiet", "-m", "theirs")
        return elsewhere

    def hook(self, name, script):
        self.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def at_head(self, path):
        return self.git("show", f"HEAD:./{path}") + "\n"

    def logged_files(self):
        return dict(self.memory.decisions[-1].fields)["Files"]


def _code(side):
    return sorted(ast.dump(ast.parse(text)) for text in side.frozen.values())


def actions(result):
    return {each.path: each.action for each in result.files}
