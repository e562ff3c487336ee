"""A real terminal, whose screen the tests can read: a tmux server of their own."""

import os
import shlex
import subprocess
import tempfile

from projects import until
from servers import require


class Terminal:
    def __init__(self, folder, command, size=(80, 24)):
        require("tmux")
        self._socket = tempfile.mktemp(prefix="tmux-", dir=os.environ["XDG_RUNTIME_DIR"])
        columns, rows = map(str, size)
        place = ["-x", columns, "-y", rows, "-c", str(folder)]
        self.run("new-session", "-d", *place, f"exec {shlex.join(command)}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.run("kill-server")

    def run(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    @property
    def pid(self):
        return int(self.run("display-message", "-p", "#{pane_pid}"))

    @property
    def text(self):
        return self.run("capture-pane", "-p")

    def keys(self, *keys, then):
        self.run("send-keys", *keys)
        try:
            until(lambda: then in self.text)
        finally:
            print(f"--- after {keys}\n{self.text}")
