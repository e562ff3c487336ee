"""Finding or starting the spare process that forks workers. See `ktui.worker.spare`."""

import hashlib
import os
import platform
import socket
import subprocess
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import ktui
from ktui.errors import InputError
from ktui.language import tr
from ktui.machine.gpus import chosen_uuid
from ktui.storage import files

_PACKAGE = Path(ktui.__file__).parent
BOOT = _PACKAGE / "worker" / "boot.py"
_IDLE_S = 600.0
_BACKLOG = 64
# A socket's whole path must fit in 108 bytes.
_LONGEST_RUNTIME_PATH = 60
# Variables that Python, torch or CUDA read as they load. A worker is given the rest afresh.
_READ_AT_LOAD = (
    *("PYTHON", "LD_", "CUDA", "NVIDIA_", "TORCH", "PYTORCH", "TRITON", "OMP_", "MKL_", "HIP_"),
    *("ROCR_", "SLURM_JOB_ID", "SLURM_STEP_ID", "HOME", "KTUI_SPARE"),
)
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES")


def caller_environment() -> dict[str, str]:
    """This process's variables, with the chosen card and a PYTHONPATH that holds in any folder."""
    variables = dict(os.environ)
    if uuid := chosen_uuid():
        variables["CUDA_VISIBLE_DEVICES"] = uuid
    if search := variables.get("PYTHONPATH"):
        variables["PYTHONPATH"] = ":".join(str(Path(each).resolve()) for each in search.split(":"))
    return variables


@cache
def _build_stamp() -> int:
    """When ktui's own code last changed, as this process first found it."""
    return max(path.stat().st_mtime_ns for path in _PACKAGE.rglob("*.py"))


class Spare:
    """The process that has imported torch and forks workers, as its callers see it.

    There is one for each user, machine, Python, set of those variables, and build of ktui.
    """

    def __init__(self, python: str) -> None:
        self._python = python
        self._variables = caller_environment()
        variables = sorted(self._variables.items())
        relevant = [(name, value) for name, value in variables if name.startswith(_READ_AT_LOAD)]
        build = _build_stamp()
        # A sandbox that hides the GPU may share this folder with a shell that does not.
        sees_gpu = Path("/dev/nvidiactl").exists()
        self._address = _address((python, platform.node(), relevant, _PACKAGE, build, sees_gpu))
        self._log = self._address.with_suffix(".log")

    def branch_address(self, origin: str, modules: Mapping[str, str]) -> Path:
        """Where the spare is that has imported these too. Any variable may matter to a library."""
        variables = sorted(self._variables.items())
        relevant = [(name, value) for name, value in variables if name not in _OF_THE_SHELL]
        return _address((self._address, origin, modules, relevant))

    def connect_to_branch(self, origin: str, modules: Mapping[str, str]) -> socket.socket | None:
        """Connect to a new worker that has these modules imported, if a spare has them."""
        connection = socket.socket(socket.AF_UNIX)
        if connection.connect_ex(str(self.branch_address(origin, modules))) == 0:
            return connection
        connection.close()
        return None

    def connect(self) -> socket.socket:
        """A connection to a new worker. It answers once torch has been imported."""
        with files.locked(self._address.with_name("lock")):
            connection = socket.socket(socket.AF_UNIX)
            if connection.connect_ex(str(self._address)) != 0:
                self._start(connection)
            return connection

    def _start(self, connection: socket.socket) -> None:
        self._address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener, self._log.open("wb") as log:
            listener.bind(str(self._address))
            listener.listen(_BACKLOG)
            connection.connect(str(self._address))
            try:
                process = subprocess.Popen(
                    [self._python, str(BOOT), str(listener.fileno()), str(idle_s())],
                    cwd="/",
                    env=self._variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[listener.fileno()],
                    start_new_session=True,
                )
            except OSError as error:
                log.write(str(error.strerror).encode())
            else:
                threading.Thread(target=process.wait, daemon=True).start()

    def why_it_failed(self) -> str:
        """Explain that this Python gives no worker, with the last thing that it printed."""
        cause = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        return tr(
            "{python} cannot run kernels ({cause}). Point ktui at a Python that has torch: "
            'activate its environment, or put python = "/path/to/python" at the top of ktui.toml.',
            python=self._python,
            cause=cause or tr("it exited at once"),
        )


def _address(key: object) -> Path:
    return runtime_folder() / hashlib.sha256(ascii(key).encode()).hexdigest()[:16]


def idle_s() -> float:
    """Return how long a spare waits for the next run before it exits."""
    try:
        return float(os.environ.get("KTUI_SPARE_SECONDS", _IDLE_S))
    except ValueError:
        raise InputError(tr("KTUI_SPARE_SECONDS must be a number.")) from None


def runtime_folder() -> Path:
    """A folder for sockets and pipes that only this user can enter. Its path is short enough."""
    base = os.environ.get("XDG_RUNTIME_DIR", "")
    usable = 0 < len(base) < _LONGEST_RUNTIME_PATH and os.access(base, os.W_OK)
    folder = Path(base if usable else "/tmp", f"ktui-{os.getuid()}")
    with files.naming(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise InputError(tr("{path} must belong to you and be closed to others.", path=folder))
    return folder
