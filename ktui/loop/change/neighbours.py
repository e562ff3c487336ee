"""The other kernels' open hypotheses, whose edits lie in the same working tree."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ktui.errors import InputError
from ktui.loop.change.checkout import Checkout
from ktui.loop.change.start import Start, StartFolder, read_start
from ktui.memory.store import read_memory
from ktui.project.config import Kernel, load_project
from ktui.project.contents import Content
from ktui.project.reach import Reach


@dataclass(frozen=True)
class Neighbour:
    """A kernel with a hypothesis that is open on this branch."""

    kernel: Kernel
    folder: StartFolder
    start: Start

    def owns(self, path: str) -> bool:
        """Whether an edit to this file is known to be its own."""
        return path == self.kernel.file or path in self.start.taken | self.start.measured

    def may_have_made(self, path: str, today: Content | None) -> bool:
        """Whether the file has been edited since it started, and could be part of its change."""
        if path in self.start.left:
            return False
        is_as_it_found_it = path in self.start.saved and self.folder.copies.get(path) == today
        return path in self.start.taken or not is_as_it_found_it


class Neighbours:
    """The project's open hypotheses, read once for all its kernels."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._editors: dict[str, list[Neighbour]] = {}

    def editor_of(self, path: str, but: Kernel) -> Neighbour | None:
        """Another kernel's hypothesis that may have edited this file: its owner, if it has one."""
        if path not in self._editors:
            today = self._checkout.today(path)
            editors = [
                each for each in self._by_file.get(path, ()) if each.may_have_made(path, today)
            ]
            self._editors[path] = sorted(editors, key=lambda each: not each.owns(path))
        return next((each for each in self._editors[path] if each.kernel.name != but.name), None)

    def running(self, path: str, but: Kernel) -> list[Neighbour]:
        """Those of other kernels that run this file."""
        return [each for each in self._by_file.get(path, ()) if each.kernel.name != but.name]

    @cached_property
    def _by_file(self) -> dict[str, list[Neighbour]]:
        found = defaultdict(list)
        for kernel in load_project(self._checkout.root).kernels:
            # Another kernel's broken files are reported when that kernel is opened.
            with suppress(InputError):
                if neighbour := self._neighbour(kernel):
                    start = neighbour.start
                    runs = start.kernel_files or self._reached(kernel)
                    for path in {kernel.file, *runs, *start.taken, *start.measured}:
                        found[path].append(neighbour)
        return found

    def _neighbour(self, kernel: Kernel) -> Neighbour | None:
        hypothesis = read_memory(kernel.memory_path).hypothesis
        if hypothesis is None:
            return None
        start = read_start(self._checkout, kernel, hypothesis) or Start("")
        if (hypothesis.branch or start.branch) not in (None, self._checkout.git.branch):
            return None
        return Neighbour(kernel, StartFolder(kernel, hypothesis.id), start)

    def _reached(self, kernel: Kernel) -> set[str]:
        reach = Reach(
            self._checkout.tree, kernel.file, kernel.settings.cuda.nvcc_flags(kernel.root)
        )
        reach.add(kernel.file, kernel.function)
        return reach.files
