"""Which files a function can run."""

import pytest

from ktui.project.reach import Reach
from ktui.project.trees import WorkingTree

PACKAGE = {
    "ops/__init__.py": "from .a import f as a_f\nfrom .b import g\nfrom .c import *\n",
    "ops/a.py": "from .util import N\n\ndef f():\n    return N\n",
    "ops/b.py": "def g():\n    pass\n",
    "ops/c.py": "def h():\n    pass\n",
    "ops/util.py": "N = 1\n",
    "patching.py": "import os\nos.environ['FAST'] = '1'\n",
    "data.py": "M = 1\n",
}


@pytest.mark.parametrize(
    ("source", "reached"),
    [
        ("from ops import a_f\ndef run(): a_f()", "ops/a.py ops/util.py"),
        ("import ops\ndef run(): ops.g()", "ops/b.py"),
        ("import ops.b as b\ndef run(): b.g()", "ops/b.py"),
        ("from ops import h\ndef run(): h()", "ops/c.py"),
        ("def run():\n    from ops.util import N\n    return N", "ops/util.py"),
        ("from ops import g, h\ndef run(): g()\ndef unused(): h()", "ops/b.py"),
        ("from ops import g\nclass F:\n    def backward(): g()\nrun = F.apply", "ops/b.py"),
        ("from ops import g\ndef run(): pass\nif __name__ == '__main__': g()", ""),
        ("from ops import g\nT = {}\nT['x'] = g\ndef run(): T['x']()", "ops/b.py"),
        ("try:\n    from ops import g\nexcept ImportError:\n    g = None\nrun = g", "ops/b.py"),
        ("import importlib\ndef run(): importlib.import_module('data').M", "data.py"),
        ("import data, patching\ndef run(): pass", "patching.py"),
        ("import ops\ndef run(n): getattr(ops, n)", "ops/a.py ops/b.py ops/c.py ops/util.py"),
    ],
)
def test_names_are_followed_and_a_packages_other_modules_are_not(shop, source, reached):
    for path, text in (PACKAGE | {"kernel.py": source}).items():
        shop.write(path, text)
    reach = Reach(WorkingTree(shop.root), "kernel.py")
    reach.add("kernel.py", "run")
    assert reach.files == {"kernel.py", *reached.split()}


def test_a_circle_of_aliases_ends_and_a_broken_module_counts(shop):
    shop.write("kernel.py", "from a import x\nimport broken\ndef run(): x.y, broken.z")
    shop.write("a.py", "from b import a as x")
    shop.write("b.py", "import a\nfrom a import x as a")
    shop.write("broken.py", "def (")
    reach = Reach(WorkingTree(shop.root), "kernel.py")
    reach.add("kernel.py", "run")
    assert reach.files == {"kernel.py", "broken.py"}
