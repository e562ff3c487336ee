"""Where kernels would run: each fact is asked for once, and in the way that a run would."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ktui.cuda import toolkit
from ktui.machine.telemetry import Driver, ask_driver
from ktui.model.build import ENTRY_SUFFIXES
from ktui.model.gate import Invalid
from ktui.model.job import Environment
from ktui.project import config
from ktui.project.config import Settings
from ktui.project.interpreter import worker_python
from ktui.project.roots import project_root
from ktui.runs.backends.link import WorkerLink
from ktui.runs.backends.spare import caller_environment

_MARK = "ktui:"
_ABOUT_PYTHON = f"""
import json, platform, sys, sysconfig
headers = sysconfig.get_path("include", "posix_prefix")
print({_MARK!r} + json.dumps([platform.python_version(), headers, sys.path]))
"""


@dataclass(frozen=True)
class Interpreter:
    """The project's Python, as it describes itself. `headers` is the folder of Python.h."""

    version: str
    headers: str
    search_path: list[str]


@dataclass(frozen=True)
class Worker:
    """What a worker started under the project's Python has found."""

    environment: Environment
    architecture: str | None


@dataclass(frozen=True)
class Installation:
    """The tools and the device that a project's runs would use.

    A fact that cannot be had is the text of its error.
    """

    root: Path
    settings: Settings

    @cached_property
    def python(self) -> str:
        """The command of the Python that runs kernels."""
        return worker_python(self.settings.python, self.root)

    def run_python(self, code: str) -> toolkit.Reply:
        """Run a snippet under that Python, with a worker's variables."""
        return toolkit.reply_to([self.python, "-c", code], Path("/"), caller_environment())

    @cached_property
    def interpreter(self) -> Interpreter | str:
        """That Python's version and paths."""
        text = self.run_python(_ABOUT_PYTHON).text
        lines = (line for line in text.splitlines() if line.startswith(_MARK))
        answer = next(lines, "").removeprefix(_MARK)
        if answer:
            return Interpreter(*json.loads(answer))
        return text or self.python

    @cached_property
    def worker(self) -> Worker | str:
        """The device and versions that a real worker finds."""
        try:
            with WorkerLink(self.python) as link:
                place = link.calls.describe()
                is_nvidia = place.on_gpu and not place.rocm
                return Worker(place, link.calls.architecture() if is_nvidia else None)
        except Invalid as invalid:
            return invalid.problem.message

    @cached_property
    def driver(self) -> Driver | str:
        """NVIDIA's driver and its cards."""
        return ask_driver()

    @cached_property
    def architecture(self) -> str | None:
        """The architecture of the card that torch would use, or else of the driver's first."""
        if isinstance(self.worker, Worker) and self.worker.architecture:
            return self.worker.architecture
        hidden = caller_environment().get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        if isinstance(self.driver, Driver) and self.driver.cards and not hidden:
            _, capability = self.driver.cards[0]
            return toolkit.architecture_of(*capability)
        return None

    @cached_property
    def nvcc(self) -> str | None:
        """The compiler that a kernel's build would use, if there is one."""
        return toolkit.find_nvcc(self.settings.cuda.compiler(self.root))

    @cached_property
    def flags(self) -> list[str]:
        """The flags of a kernel's build. Relative paths are from `root`."""
        search_path = [] if isinstance(self.interpreter, str) else self.interpreter.search_path
        own = self.settings.cuda.nvcc_flags(self.root)
        return toolkit.complete_flags(own, self.architecture, toolkit.find_cutlass(search_path))

    @property
    def compiling_flags(self) -> list[str]:
        """The flags without the libraries and other files that a kernel is linked with."""
        return [flag for flag in self.flags if not _is_for_linking(flag)]


def _is_for_linking(flag: str) -> bool:
    if flag.startswith("-"):
        return flag.startswith(("-l", "-L"))
    return flag.endswith((*ENTRY_SUFFIXES, ".a", ".o"))


def find_installation(folder: Path, kernel: str | None = None) -> Installation:
    """Return the installation at `folder`, with a kernel's, the project's or default settings."""
    project = config.load_project(folder) if kernel else config.find_project(folder)
    if project is None:
        return Installation(project_root(folder) or folder, Settings())
    config.adopt_language(project)
    return Installation(
        project.root, project.kernel(kernel).settings if kernel else project.settings
    )
