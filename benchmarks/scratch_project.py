"""A scratch repository that a benchmark works in as a user would: by commands, and by keys."""

import json
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager

KTUI = [sys.executable, "-P", "-m", "ktui"]
AUTHOR = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]


def commit(root):
    for command in (["init", "-q"], ["add", "-A"], [*AUTHOR, "commit", "-qm", "Work"]):
        subprocess.run(["git", *command], cwd=root, check=True)


def ktui(root, *words):
    done = subprocess.run([*KTUI, *words, "--json"], cwd=root, capture_output=True, text=True)
    return json.loads(done.stdout)


class App:
    """The app in a tmux server of its own."""

    def __init__(self, socket):
        self._socket = str(socket)

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    @property
    def text(self):
        return self.tmux("capture-pane", "-p")

    def wait(self, is_ready, patience_s=180):
        """Return the seconds until the screen's text is ready."""
        start = time.perf_counter()
        while not is_ready(self.text):
            if time.perf_counter() - start > patience_s:
                raise TimeoutError(self.text)
            time.sleep(0.002)
        return time.perf_counter() - start

    def press(self, key, then, patience_s=180):
        """Return the seconds from the key until the screen has the text `then`."""
        start = time.perf_counter()
        self.tmux("send-keys", key)
        self.wait(lambda text: then in text, patience_s)
        return time.perf_counter() - start


@contextmanager
def app_in(root, kernel, columns=160, rows=50):
    app = App(root / ".git" / f"tmux-{kernel}")
    command = shlex.join([*KTUI, "--kernel", kernel])
    app.tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), "-c", str(root), command)
    try:
        app.wait(lambda text: "Current state" in text)
        yield app
    finally:
        app.tmux("kill-server")
