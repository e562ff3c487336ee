"""The spare: a process that has imported torch, and forks a fresh worker for each connection.

It never touches CUDA, so it holds no GPU memory and forking it is safe. It never loads a
kernel, so no worker can inherit stale code. A branch of it has also imported a kernel's libraries.
"""

import contextlib
import gc
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ktui.worker import preloading, wire
from ktui.worker.failures import failure_of, is_own_bug
from ktui.worker.strays import end_strays

Serve = Callable[[socket.socket], None]

_LOOK_AROUND_S = 2
_WATCH_MS = 20
_BACKLOG = 64
_FILE_CLOCK_LAG_NS = 20_000_000


@dataclass
class _Spare:
    """What a worker inherits of the spare that forked it."""

    address: str = ""
    has_gpu: bool = False


_spare = _Spare()


def retire_if_mistaken(has_gpu: bool) -> bool:
    """Retire this worker's spare, if it has set Triton up for a GPU that has since come or gone."""
    is_mistaken = bool(_spare.address) and "triton" in sys.modules and has_gpu != _spare.has_gpu
    if is_mistaken:
        Path(_spare.address).unlink(missing_ok=True)
    return is_mistaken


def serve(listener_fd: int, idle_s: float) -> None:
    """Import torch, then fork a worker for each caller until the spare has been idle so long."""
    listener = socket.socket(fileno=listener_fd)
    # Collecting would slow the import, and later make each worker copy the pages that it shares.
    gc.disable()
    with _reporting_bugs(lambda: _waiting_caller(listener)):
        work = _import_torch()
        _serve(listener, work, preloading.files_of(("torch", "triton")), _LOOK_AROUND_S, idle_s)


@contextlib.contextmanager
def _reporting_bugs(caller: Callable[[], socket.socket]) -> Iterator[None]:
    """Answer the caller with any bug in the block, which it would take for a broken Python."""
    try:
        yield
    except Exception as error:
        if is_own_bug(error):
            with contextlib.suppress(OSError):
                caller().sendall(wire.failed(failure_of(error)))
        raise


def _waiting_caller(listener: socket.socket) -> socket.socket:
    listener.setblocking(False)
    connection, _ = listener.accept()
    connection.setblocking(True)
    return connection


def _serve(
    listener: socket.socket, work: Serve, files: Sequence[str], first_s: float, idle_s: float
) -> None:
    """Serve until nobody has called for `idle_s`, the socket is removed, or a file is replaced."""
    gc.freeze()
    gc.enable()
    _spare.address = listener.getsockname()
    own_stamp, stamps = _stamp(_spare.address), _stamps(files)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    deadline = time.monotonic() + first_s
    while (remaining := deadline - time.monotonic()) > 0:
        called = select.select([listener], [], [], min(remaining, _LOOK_AROUND_S))[0]
        if _stamp(_spare.address) != own_stamp:
            return
        if called:
            if _stamps(files) != stamps:
                return
            _start_worker(listener, work)
            deadline = time.monotonic() + idle_s
    if _stamp(_spare.address) == own_stamp and _stamps(files) == stamps:
        _retire(listener, work)


def _retire(listener: socket.socket, work: Serve) -> None:
    """Send later callers to a new spare, and serve those who are waiting for this one."""
    Path(_spare.address).unlink(missing_ok=True)
    while select.select([listener], [], [], 0)[0]:
        _start_worker(listener, work)


def _start_worker(listener: socket.socket, work: Serve) -> None:
    connection, _ = listener.accept()

    def supervise() -> None:
        with _reporting_bugs(lambda: connection):
            _supervise(listener, connection, work)

    with connection, _reporting_bugs(lambda: connection):
        _fork(supervise)


def _import_torch() -> Serve:
    # On the CPU, one thread times far more steadily than a pool that shares its cores.
    may_have_gpu = Path("/dev/nvidiactl").exists() and os.environ.get("CUDA_VISIBLE_DEVICES") != ""
    threads_are_set = "OMP_NUM_THREADS" in os.environ
    if not may_have_gpu and not threads_are_set:
        os.environ["OMP_NUM_THREADS"] = "1"
    try:
        import torch

        from ktui.worker.session import work
    except Exception as error:
        if is_own_bug(error):
            raise
        sys.exit(f"{type(error).__name__}: {error}")
    _spare.has_gpu = _holds_in_a_child(torch.cuda.is_available)
    if _spare.has_gpu:
        with contextlib.suppress(Exception):
            from triton.runtime.cache import triton_key

            # Triton hashes its own library on the first launch of every process.
            triton_key()
    elif may_have_gpu and not threads_are_set:
        torch.set_num_threads(1)
    return work


def _holds_in_a_child(question: Callable[[], bool]) -> bool:
    """For a question that would start CUDA in the process that asks it."""
    pid = _fork(lambda: os._exit(0 if question() else 1))
    return os.waitpid(pid, 0)[1] == 0


def branch(address: Path, files: dict[str, str], origin: Path, idle_s: float, work: Serve) -> None:
    """Leave a spare at `address` that has imported these modules too. Call from an unused worker.

    A module that turns out to start CUDA or a thread is left for each run to import.
    """
    listener = socket.socket(socket.AF_UNIX)
    address.unlink(missing_ok=True)
    listener.bind(str(address))
    listener.listen(_BACKLOG)
    detached, report = os.pipe()

    def keep_trying() -> None:
        os.setsid()
        os.close(report)
        while unfit := _serve_branch(listener, files, origin, idle_s, work):
            del files[unfit]

    _fork(keep_trying)
    os.close(report)
    # Until then it is in this worker's session, which ends when the runner hangs up.
    os.read(detached, 1)
    listener.close()


def _serve_branch(
    listener: socket.socket, files: dict[str, str], origin: Path, idle_s: float, work: Serve
) -> str:
    """Leave a child serving, or else return the module that it could not import."""
    read_end, write_end = os.pipe()

    def import_and_serve() -> None:
        gc.disable()
        # Nobody reads what these libraries print, and the spare's log has no limit.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        if not _spare.has_gpu:
            os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this as it is imported.
        before, started_ns = set(sys.modules), time.time_ns() - _FILE_CLOCK_LAG_NS
        with preloading.files_opened() as opened:
            unfit = preloading.preload(files, origin)
        if unfit:
            os.write(write_end, unfit.encode())
            return
        os.close(write_end)
        modules = preloading.files_of([*(sys.modules.keys() - before), "torch", "triton"])
        read = {*modules, *opened.read} - opened.written
        # What changed during the import may have been read before it did.
        if any(stamp and stamp[-1] >= started_ns for stamp in map(_stamp, read)):
            return
        # A folder's time changes when a package or a plugin is added, which a library may look for.
        folders = {entry for entry in sys.path if entry.endswith("-packages")}
        folders |= {path.rpartition("/")[0] for path in modules if path.endswith("/__init__.py")}
        _serve(listener, work, [*read, *folders], idle_s, idle_s)

    _fork(import_and_serve)
    os.close(write_end)
    with os.fdopen(read_end) as answer:
        return answer.read()


def _stamps(paths: Sequence[str]) -> list[tuple[int, int, int] | None]:
    return [_stamp(path) for path in paths]


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    # An installer may put a file's modification time back, but not the time of its last change.
    return status.st_ino, status.st_size, status.st_ctime_ns


def _fork(body: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        body()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _supervise(listener: socket.socket, connection: socket.socket, work: Serve) -> None:
    """Report how the worker ends, and end it with all its children if the runner hangs up."""
    listener.close()
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def worker() -> None:
        os.setpgid(0, 0)
        with _reporting_bugs(lambda: connection):
            work(connection)

    pid = _fork(worker)
    with contextlib.suppress(OSError):
        os.setpgid(pid, pid)
    hang_up = select.poll()
    hang_up.register(connection, select.POLLRDHUP)
    # The worker is not reaped before the kill, so its id cannot have passed to another process.
    ended = os.WEXITED | os.WNOHANG | os.WNOWAIT
    while not hang_up.poll(_WATCH_MS) and not os.waitid(os.P_PID, pid, ended):
        pass
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    end_strays()
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with contextlib.suppress(OSError):
        connection.sendall(wire.ended(code))
