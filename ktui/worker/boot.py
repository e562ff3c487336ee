"""Run as a script by the project's Python, which need not have ktui installed.

ktui is imported from where this file lies. Putting its site-packages on the path instead would
let ktui's dependencies shadow the project's.
"""

import importlib.util
import sys
from pathlib import Path


def main() -> None:
    """Serve as a spare, or with a job's file as the only argument, as a profiler's target."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("The worker needs Python 3.10 or newer.")
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location("ktui", folder.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules["ktui"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)

    from ktui.worker.spare import serve
    from ktui.worker.target import play

    if len(sys.argv) == 2:
        play(Path(sys.argv[1]))
    else:
        serve(listener_fd=int(sys.argv[1]), idle_s=float(sys.argv[2]))


if __name__ == "__main__":
    main()
