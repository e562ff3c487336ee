"""Cutting a decision short, and judging what is left. benchmarks/interruptions.py uses it too."""

import os
import signal
import sys
import time

from ktui.errors import KtuiError
from ktui.loop.decide.decision import decide
from ktui.loop.edits.patches import apply_patch
from ktui.loop.edits.steps import journal_path
from ktui.loop.remember.upkeep import altered_decisions
from ktui.model.memory import Outcome

SOURCES = ("kernel.py", "new.py")
BY_HAND = "- Constraints: typed after the interruption"


class Trial:
    """A project with a measured hypothesis, a staged edit, and other work that must not suffer."""

    def __init__(self, shop, outcome):
        self.shop, self.outcome, self.kernel = shop, outcome, shop.kernel
        shop.write("other.py", "# staged\n")
        shop.git("add", "other.py", "kernel.py")
        shop.write("other.py", "# staged, then edited\n")
        self.edit, self.memory = self._sources(), self.kernel.memory_path.read_text()
        self.decisions = len(shop.memory.decisions)
        self.head, self.status = shop.git("rev-parse", "HEAD"), shop.git("status", "--short")

    def _sources(self):
        return {name: self.shop.read(name) for name in SOURCES if (self.shop.root / name).exists()}

    def decide(self):
        return decide(self.kernel, self.outcome, "a reason", "a condition")

    def fork(self, audit=None):
        """Decide in a child that leads a process group. `audit` sees all that it is about to do."""
        if child := os.fork():
            return child
        status = 99
        try:
            os.setsid()
            if audit:
                sys.addaudithook(audit)
            self.decide()
            status = 0
        except KtuiError as error:
            status = error.exit_status
        finally:
            os._exit(status)

    def edit_by_hand(self):
        path = self.kernel.memory_path
        path.write_text(path.read_text().replace("- Constraints:", BY_HAND))
        self.memory = self.memory.replace("- Constraints:", BY_HAND)

    def judge(self):
        """Whether the decision was made. Fails unless it was made wholly, or not at all."""
        shop, text = self.shop, self.kernel.memory_path.read_text()
        assert not journal_path(self.kernel).exists()
        assert not [path for path in shop.root.rglob("*.tmp") if ".git" not in path.parts]
        assert not list((shop.root / ".git").rglob("*.lock"))
        assert not altered_decisions(self.kernel)
        assert shop.git("show", ":other.py") == "# staged"
        assert shop.read("other.py") == "# staged, then edited\n"
        assert (BY_HAND in text) == (BY_HAND in self.memory)
        memory = shop.memory
        if memory.hypothesis:
            assert (text, self._sources()) == (self.memory, self.edit)
            assert shop.git("rev-parse", "HEAD") == self.head
            assert shop.git("status", "--short", "--", ":!*memory.md") == "\n".join(
                line for line in self.status.split("\n") if not line.endswith("memory.md")
            )
            return False
        (decision,) = memory.decisions[self.decisions :]
        assert decision.outcome is self.outcome
        assert f"\n{decision.id} " in shop.read("kernel-memory/scale/decisions.ledger")
        assert shop.git("status", "--short", "--", *SOURCES) == ""
        if self.outcome is Outcome.KEEP:
            assert shop.git("rev-parse", "HEAD^") == self.head
            assert decision.id in shop.git("show", "HEAD:kernel-memory/scale/memory.md")
            assert shop.git("diff", "--cached", "--name-only") == "other.py"
        else:
            assert shop.git("rev-parse", "HEAD") == self.head
            apply_patch(self.kernel, decision.id)
        assert self._sources() == self.edit
        return True


def changes_a_file(event, arguments):
    """Whether this audit event is a step that outlasts the process."""
    if event == "subprocess.Popen":
        return bool({"commit", "reset", "update-ref"} & set(arguments[1]))
    return event == "os.rename" or (
        event == "os.remove" and str(arguments[0]).endswith(("step.json", ".py"))
    )


def killing_before(step, matches=changes_a_file):
    """An audit hook that has its process killed before the step with this number."""
    seen = []

    def audit(event, arguments):
        if matches(event, arguments):
            seen.append(event)
            if len(seen) > step:
                os.kill(os.getpid(), signal.SIGKILL)

    return audit


def wait_until(child, condition):
    """Or until the child has ended."""
    while not (condition() or os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        time.sleep(0.001)


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
