"""A spec's rivals, runs of only some cases, and a scan over one size."""

from projects import FAST, SPEC
from threaded import runner_in_a_thread  # noqa: F401

RIVALS = f"""{SPEC}
import os

def slow(x):
    for _ in range(64):
        y = x * 2 + 1
    return y

def small_only(x):
    assert len(x) < 1000, "too long"
    return x * 2 + 1

RIVALS = {{"slow": slow, "wrong": lambda x: x, "small only": small_only}}
"""


def test_rivals_stand_beside_the_kernel_and_cannot_spoil_its_run(project):
    crashing = 'RIVALS["crash"] = lambda x: slow(x) if len(x) < 1000 else os.abort()\n'
    project.write("spec.py", f'{RIVALS}{crashing}LAYOUTS = ("sliced",)\n')
    run = project.json("bench", "scale", "--budget=0.01")
    small, large = ({each["name"]: each for each in case["rivals"]} for case in run["cases"])
    assert small["slow"]["median_us"] > 2 * run["cases"][0]["candidate"]["median_us"]
    assert small["slow"]["speedup"]["geomean"] > 2 and small["small only"]["median_us"]
    assert "wrong" in small["wrong"]["problem"] and small["wrong"]["median_us"] is None
    assert "too long" in large["small only"]["problem"] and "SIGABRT" in large["crash"]["problem"]
    assert {each["outcome"] for each in run["layouts"]} == {"right"}


def test_an_older_spec_may_mean_something_else_by_rivals(project):
    project.write("spec.py", f"{SPEC}RIVALS = torch.ones(3)\n")
    run = project.json("bench", "scale", "--budget=0.01", "--case=small")
    assert [(case["name"], case["rivals"]) for case in run["cases"]] == [("small", [])]
    assert any("ignores the spec's RIVALS" in note for note in run["notes"])


def test_a_run_of_some_cases_backs_no_keep_and_is_no_evidence(project):
    project.propose()
    project.write("kernel.py", FAST)
    run = project.json("bench", "scale", "--case=large")
    assert (run["only_cases"], run["hypothesis"]) == (["large"], None)
    assert "--case=large" in run["command"]
    assert "Nothing has been measured" in project.json("decide", "scale", "keep", status=1)["error"]
    project.json("decide", "scale", "discard", "--reason=No", "--reconsider-if=Never")
    refused = project.json(
        "propose", "scale", "x", f"--evidence={run['id']}", "--expect=9", status=1
    )
    assert "left out some of the spec's cases" in refused["error"]
    unknown = project.json("bench", "scale", "--case=huge", status=1)
    assert "no case huge. It has: small, large." in unknown["reasons"][0]


def test_a_scan_finds_where_a_rival_overtakes(project):
    rival = "def rival(x):\n    return [x * 2 + 1 for _ in range(64 if len(x) < 200 else 1)][0]\n"
    project.write("spec.py", f'{SPEC}{rival}RIVALS = {{"other": rival}}\n')
    run = project.json("scan", "scale", "n=64..512x2", "--budget=0.01")
    assert [case["parameters"] for case in run["cases"]] == ["n=64", "n=128", "n=256", "n=512"]
    (found,) = (each for each in run["crossovers"] if each["other"] == "other")
    assert found["from_size"] <= 128 and found["to_size"] >= 256 and not found["kernel_overtakes"]
    assert "2 to 64" in project.json("scan", "scale", "n=1,2.5", status=2)["error"]
