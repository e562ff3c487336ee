"""A project with many kernels, each with an open hypothesis and an edit."""

from unittest import mock

from projects import SPEC, Workshop

from ktui.loop.change.checkout import Checkout
from ktui.loop.change.start import Start, StartFolder, record_start
from ktui.loop.setup import create_memory, template
from ktui.memory.document import Document
from ktui.memory.labels import Field
from ktui.model.memory import Section
from ktui.project.config import load_project, with_kernel
from ktui.project.git import Git

_KERNEL = "import util\n\n\ndef scale(x):\n    return x * util.TWO + 1\n"


def many_kernels(root, count):
    """They all run one helper, which has an edit too."""
    shop = Workshop(root)
    shop.write("spec.py", SPEC)
    shop.write("util.py", "TWO = 2\n")
    config = template("ktui.toml").replace("$language", "en")
    for number in range(count):
        shop.write(f"k{number}.py", _KERNEL)
        config = with_kernel(config, f"k{number}", f"k{number}.py:scale", "spec.py")
    shop.write("ktui.toml", config)
    shop.start_repository()
    head, project, checkout = shop.commit(), load_project(root), Checkout(root)
    for kernel in project.kernels:
        create_memory(kernel, project.language)
        document = Document(kernel.memory_path, kernel.memory_path.read_text())
        fields = {Field.BASELINE: head, Field.BRANCH: "main"}
        document.append_entry(Section.STATE, "H1-abc", "An idea", fields)
        kernel.memory_path.write_text(document.text)
        folder = StartFolder(kernel, "H1-abc")
        folder.write(record_start(checkout, folder, Start(head), [kernel.file, "util.py"]))
    for path in ("util.py", *(kernel.file for kernel in project.kernels)):
        shop.write(path, shop.read(path) + "# an edit\n")
    return shop


def git_calls(shop, *arguments):
    """How often a command starts git."""
    with mock.patch.object(Git, "run", autospec=True, side_effect=Git.run) as run:
        done = shop.ktui(*arguments)
    assert done.returncode == 0 and "benchmark the edit" in done.stdout, done.stdout + done.stderr
    return run.call_count
