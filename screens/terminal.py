"""The terminal as it really comes: far away, in any encoding, and liable to vanish."""

import codecs
import locale
import os
import select
import signal
from threading import Thread

from textual.drivers import linux_driver

from ktui.display.encodings import is_utf8, legible

from .thinning import thinned


class ServerDriver(linux_driver.LinuxDriver):
    """Textual's Linux driver, fitted to a remote terminal."""

    def start_application_mode(self) -> None:
        # Textual reads strict UTF-8, and has no setting for it. Any other byte would end the app.
        vars(linux_driver)["getincrementaldecoder"] = lambda _: _keyboard_decoder
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def write(self, data: str) -> None:
        data, encoding = thinned(data), _encoding()
        super().write(data if is_utf8(encoding) else legible(data, encoding))


def _encoding() -> str:
    return locale.getpreferredencoding(do_setlocale=False)


def _keyboard_decoder() -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(_encoding())(errors="ignore")


def exit_with_terminal() -> None:
    """End the process when its terminal goes away.

    Under nohup, su or sudo no SIGHUP may come, and Textual would spin on the dead terminal.
    Nothing needs saving then: drafts are on disk, and runs are processes of their own.
    """

    def wait() -> None:
        hang_up = select.poll()
        hang_up.register(0, select.POLLHUP)
        hang_up.poll()
        os._exit(128 + signal.SIGHUP)

    Thread(target=wait, daemon=True).start()
