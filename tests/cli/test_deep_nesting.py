"""A file that is nested far past any real one gets a message that names it, or is read anyway."""

import pytest
from driving import driving
from projects import SPEC
from threaded import runner_in_a_thread  # noqa: F401

from ktui.errors import InputError
from ktui.project.overrides import _size

BRACKETS = "[" * 5000 + "]" * 5000
EMPHASIS = "*a " * 1200 + "core" + " a*" * 1200
TOO_DEEP = "is nested too deeply to read"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bench.toml", f"cases = {BRACKETS}"),
        ("bench.toml", f'check = "true"\nrun = "true"\ntime = "{"(" * 5000}1{")" * 5000}"'),
        ("task/task.yml", f"files: {BRACKETS}"),
    ],
    ids=["toml", "pattern", "yaml"],
)
def test_a_spec_is_refused_by_name(project, name, text):
    project.write(name, text)
    project.write("ktui.toml", project.read("ktui.toml").replace("spec.py", name))
    assert f"{name} {TOO_DEEP}" in project.ktui("check", "scale").stderr


def test_a_record_is_refused_by_name_and_spoils_no_other(measured):
    folder = measured.state.folders[0]
    folder.record.write_text(f'{{"format": 1, "more": {BRACKETS}}}')
    with pytest.raises(InputError, match=f"run.json {TOO_DEEP}"):
        folder.read()
    assert measured.ktui("status").returncode == 0


def test_the_teams_techniques_are_refused_by_name(project):
    project.write("ktui-techniques/ours.toml", f"more = {BRACKETS}")
    assert f"ours.toml {TOO_DEEP}" in project.ktui("techniques").stderr


def test_a_formula_that_python_can_run_but_not_print_is_refused_by_name(project):
    project.write("spec.py", SPEC.replace("8 * n", " + ".join("n" * 600)))
    assert f"spec.py {TOO_DEEP}" in project.ktui("docgen", "scale").stderr


@pytest.mark.parametrize("value", ["-" * 20000 + "1", "x" + ".t()" * 20000], ids=["signs", "calls"])
def test_a_kernel_that_python_cannot_compile_says_why(project, value):
    project.write("kernel.py", f"def scale(x):\n    return {value}\n")
    problem = project.check().problem
    assert problem.file == "kernel.py" and "nested too deeply to compile" in problem.message
    with pytest.raises(InputError, match="is no size"):
        _size(f"n={value}")


async def test_deep_emphasis_keeps_its_words(project):
    path = project.kernel.memory_path
    path.write_text(path.read_text().replace("- Constraints:", f"\n{EMPHASIS}\n"))
    assert project.ktui("docgen", "scale").returncode == 0
    assert "a core a" in project.read("docs/kernel-opt/scale.md")
    project.write("log.md", f"# Tried\n\n- Unroll the loop: slower, reverted\n\n{EMPHASIS}\n")
    assert project.ktui("import", "scale", "log.md").returncode == 0
    async with driving(project.root) as app:
        await app.press("2")
        await app.sees("a a a a")


def test_a_config_is_refused_by_name(project):
    project.configure("x = " + "[" * 5000 + "]" * 5000)
    assert f"ktui.toml {TOO_DEEP}" in project.ktui("status").stderr
