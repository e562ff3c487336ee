"""Starting a runner ahead of its run, and handing the run over. See `ktui.runs.runner.standby`."""

import os
import platform
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

from ktui.runs.folder import Request, RunFolder
from ktui.runs.start.process import launch, locked_for_its_runner
from ktui.storage.disk_cache import cache_home

_ABANDONED_AFTER_S = 3600


def standby_folder() -> RunFolder:
    """Make a folder for a standby, and remove any that a killed one has left."""
    parent = cache_home() / f"standby-{platform.node()}"
    for old in RunFolder.all_in(parent):
        with suppress(OSError):
            if not old.is_locked() and time.time() - old.path.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(old.path)
    return RunFolder.create(parent)


class Standby:
    """A runner that prepares for a run like `expected`. It ends with this process, if unused."""

    def __init__(self, folder: RunFolder, expected: Request) -> None:
        self.seed = expected.run.seed
        """The run must have this, as the answers are computed from it."""
        self._folder = folder
        self._line, theirs = socket.socketpair()
        with locked_for_its_runner(folder) as lock, theirs, folder.output.open("ab") as log:
            folder.write_request(expected)
            command = [sys.executable, "-P", "-m", "ktui.runs.runner.standby"]
            runner = subprocess.Popen(
                [*command, str(folder.path), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock, theirs.fileno()],
                start_new_session=True,
            )
        threading.Thread(target=runner.wait, daemon=True).start()

    @property
    def is_ready(self) -> bool:
        """Whether its worker has checked the baseline, and has not left the card since."""
        return self._folder.ready.exists()

    def launch(self, folder: RunFolder, request: Request) -> None:
        """Have it conduct this run. If it has died, the run gets a runner as usual."""
        with suppress(OSError), self._line, locked_for_its_runner(folder) as lock:
            folder.write_request(request)
            folder.events.touch()
            socket.send_fds(self._line, [os.fsencode(folder.path)], [lock])
            return
        launch(folder, request)

    def dismiss(self) -> None:
        """Have it end, and leave the card."""
        self._line.close()
