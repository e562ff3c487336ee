"""The commands, fields and exit statuses that scripts rely on."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from projects import FAST, SLOW, SPEC, WRONG, Workshop

from ktui.runs.folder import RunFolder
from ktui.runs.following import Follower


def test_the_loop_from_a_script(shop):
    shop.git("init", "--quiet")
    shop.write("ops/kernel.py", SLOW)
    shop.write("ops/spec.py", SPEC)
    inside = Workshop(shop.root / "ops")
    memory = inside.json("init", "scale", "--entry", "kernel.py:scale", "--spec", "spec.py")[
        "memory"
    ]
    assert "no commits yet" in shop.json("bench", "scale", status=2)["error"]
    assert shop.json("check", "scale")["speedup"] is None
    shop.commit()
    evidence = inside.json("bench", "scale", "--budget", "0.01")["id"]
    assert "No evidence" in shop.json("propose", "scale", "x", "--expect", "9", status=1)["error"]
    shop.json("propose", "scale", "Fewer passes", "--evidence", evidence, "--expect", "50%")
    shop.write("ops/kernel.py", WRONG)
    wrong = shop.json("bench", "scale", status=1)
    assert (wrong["status"], wrong["verdict"], wrong["speedup"]) == ("INVALID", None, None)
    refused = shop.process("decide", "scale", "keep", "--reason", "please", "--json")
    assert (refused.returncode, json.loads(refused.stdout)["exit_status"]) == (1, 1)
    shop.write("ops/kernel.py", FAST)
    run = shop.json("bench", "scale")
    assert (run["status"], run["verdict"], run["reasons"]) == ("PASS", "faster", [])
    assert 1.03 < run["speedup"]["low"] < run["speedup"]["geomean"] < run["speedup"]["high"]
    assert [case["name"] for case in run["cases"]] == ["small", "large"]
    assert (run["environment"]["device"], run["environment"]["timer"]) == ("cpu", "wall")
    kept = shop.json("decide", "scale", "keep", "--reason", "faster")["id"]
    dropped = shop.json(
        "abandon", "scale", "a [b] | c", "--reason", "*r*", "--reconsider-if", "<i>"
    )["id"]
    (kernel,) = shop.json("status")["kernels"]
    assert (kernel["name"], kernel["memory"]) == ("scale", memory)
    assert [(d["id"], d["outcome"], d["run"]) for d in kernel["decisions"]] == [
        (kept, "keep", run["id"])
    ]
    fields = ("id", "direction", "reason", "reconsider_if")
    assert [kernel["abandoned"][0][name] for name in fields] == [dropped, "a [b] | c", "*r*", "<i>"]
    assert "a [b] | c" in shop.process().stdout


def test_compare_needs_no_repository_and_writes_nothing_there(shop):
    for name, text in (("a.py", SLOW), ("b.py", FAST), ("spec.py", SPEC)):
        shop.write(name, text)
    done = shop.process("compare", "a.py:scale", "b.py:scale", "--spec", "spec.py")
    assert done.returncode == 0
    assert all(word in done.stdout for word in ("PASS", "faster", "small", "There is no GPU"))
    assert sorted(path.name for path in shop.root.iterdir()) == ["a.py", "b.py", "spec.py"]


def test_a_detached_run_outlives_its_command(project):
    started = json.loads(project.process("bench", "scale", "--detach", "--json").stdout)
    assert Follower(RunFolder(Path(started["folder"]))).wait().id == started["id"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bench other", "has no kernel other. It has: scale"),
        ("bench scale --timeout -1", "--timeout"),
        ("bench scale --baseline none", "no baseline none"),
        ("bench scale --against nowhere", "no commit nowhere"),
        ("compare absent.py:f kernel.py:scale --spec spec.py", "absent.py: No such file"),
        ("compare kernel.py kernel.py:scale --spec spec.py", "is not FILE:FUNCTION"),
        ("compare kernel.py:scale@--all kernel.py:scale --spec spec.py", "no commit --all"),
        ("init ../up --entry kernel.py:scale --spec spec.py", "cannot be a name"),
        ("init two --entry kernel.py:absent --spec spec.py", "kernel.py does not define absent"),
        ("init two --entry kernel.py:scale --spec kernel.py", "does not define CASES"),
        ("propose scale idea --expect much", "--expect"),
        ("decide scale maybe", "maybe"),
        ("apply scale A7", "no abandoned direction A7"),
        ("demo .", "is not empty"),
        ("nonsense", "No such command"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(project, arguments, cause):
    done = project.ktui(*arguments.split(), "--json")
    assert done.returncode == 2
    assert cause in done.stderr
    assert cause in json.loads(done.stdout)["error"]
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('spec = "spec.py"', "spec = spec.py", "line"),
        ('spec = "spec.py"', "", "[kernels.scale]: Object missing required field `spec`"),
        ("budget_s = 0.3", "budget = 1", "unknown field `budget`"),
        ("budget_s = 0.3", "bar_percent = -1", "bar_percent"),
        ("budget_s = 0.3", 'folder = "../out"', "outside the repository"),
        ("kernel.py:scale", "/etc/passwd:f", "outside the repository"),
        ("format = 1", "format = 2\nnew_key = 1", "Upgrade ktui"),
    ],
)
def test_a_broken_config_is_named_with_its_cause(project, old, new, cause):
    project.write("ktui.toml", project.read("ktui.toml").replace(old, new))
    error = project.json("status", status=2)["error"]
    assert "ktui.toml" in error
    assert cause in error


def test_a_second_kernel_keeps_the_configs_comments_and_has_its_own_language(project):
    project.configure("# a comment to keep")
    before = project.read("ktui.toml")
    path = project.json(
        "init", "算子.v2", "--entry", "kernel.py:scale", "--spec", "spec.py", "--lang", "zh"
    )["memory"]
    assert project.read("ktui.toml").startswith(before)
    assert "## 决策日志" in Path(path).read_text()
    assert [each["name"] for each in project.json("status")["kernels"]] == ["scale", "算子.v2"]


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("ktui.cli.project, ktui.cli.runs, ktui.cli.decisions", "textual torch"),
        (
            "ktui.cli.main, ktui.screens.app",
            "git torch plotext pynvml rich.markdown pandas chardet jinja2",
        ),
    ],
)
def test_heavy_modules_stay_out(modules, absent):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert set(absent.split()) & set(loaded) == set()
