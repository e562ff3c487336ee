"""A word means one thing, and the architecture's page matches the folders."""

import re
from collections import defaultdict

from places import ROOT


def test_no_two_public_classes_share_a_name():
    homes = defaultdict(list)
    for path in [*(ROOT / "ktui").rglob("*.py"), *(ROOT / "screens").rglob("*.py")]:
        for name in re.findall(r"^class ([A-Z]\w*)", path.read_text(), re.MULTILINE):
            homes[name].append(str(path.relative_to(ROOT)))
    assert "Run" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_the_architecture_names_every_package_and_no_file_that_is_gone():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    packages = [f"ktui/{path.parent.name}" for path in (ROOT / "ktui").glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}`" not in page] == []
    paths = re.findall(r"`((?:ktui|screens|tests|scripts)/[\w./-]*)`", page)
    assert [path for path in paths if not (ROOT / path).exists()] == []
    modules = {path.name for path in (ROOT / "ktui").rglob("*.py")}
    assert set(re.findall(r"`(\w+\.py)`", page)) - modules == set()
