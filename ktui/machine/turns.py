"""Taking turns on a card, among all of a machine's users.

The lock is a socket with an abstract name. It has no file, so no owner, permissions or leftovers.
The system frees it however its holder ends, and says truthfully who that is.
"""

import errno
import pwd
import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ktui.language import tr

_POLL_S = 0.05
_LOOK_EVERY_S = 2
_MOST_IDLE = 8
_CREDENTIALS = struct.Struct("iII")


@dataclass(frozen=True)
class CardHolder:
    """The process whose turn it is on a card."""

    user: str
    pid: int

    def __str__(self) -> str:
        return tr("{user}, process {pid}", user=self.user, pid=self.pid)


def _address(uuid: str) -> str:
    return f"\0ktui-card-{uuid}"


def holder_of(uuid: str) -> CardHolder | None:
    """Return who holds this card, or None if it is free or its holder cannot be asked."""
    with socket.socket(socket.AF_UNIX) as line:
        line.setblocking(False)
        if line.connect_ex(_address(uuid)):
            return None
        answer = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, uid, _ = _CREDENTIALS.unpack(answer)
    with suppress(KeyError):
        return CardHolder(pwd.getpwuid(uid).pw_name, pid)
    return CardHolder(f"uid {uid}", pid)


@contextmanager
def turn(uuid: str, waiting: Callable[[CardHolder | None], None]) -> Iterator[None]:
    """Hold the card. Until it is free, `waiting` is called often, and may raise to give up."""
    with socket.socket(socket.AF_UNIX) as lock:
        holder, look_at = None, 0.0
        while not _bound(lock, uuid):
            # Each look leaves a connection in the holder's backlog, which is finite.
            if holder is None or time.monotonic() > look_at:
                holder = holder_of(uuid) or holder
                look_at = time.monotonic() + _LOOK_EVERY_S
            waiting(holder)
            time.sleep(_POLL_S)
        lock.listen(socket.SOMAXCONN)
        yield


@contextmanager
def standing_by(uuid: str) -> Iterator[None]:
    """Tell everyone's runs that one process on this card is an idle worker, and no neighbour."""
    with socket.socket(socket.AF_UNIX) as sign:
        if any(_bound(sign, f"{uuid}-idle-{place}") for place in range(_MOST_IDLE)):
            sign.listen(0)
        yield


def idle_workers(uuid: str) -> int:
    """Count the processes that are `standing_by` on this card."""
    return sum(is_taken(f"{uuid}-idle-{place}") for place in range(_MOST_IDLE))


def is_taken(uuid: str) -> bool:
    """Whether it is someone's turn on this card."""
    with socket.socket(socket.AF_UNIX) as line:
        line.setblocking(False)
        # Nobody accepts these calls, so in time the line is busy.
        return line.connect_ex(_address(uuid)) in (0, errno.EAGAIN)


def _bound(lock: socket.socket, uuid: str) -> bool:
    try:
        lock.bind(_address(uuid))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True
