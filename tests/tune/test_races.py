"""`ktui tune` end to end, on torch code on the CPU."""

import csv
import io

import psutil
import pytest
from projects import FAST, SLOWER, SPEC, WRONG, until
from threaded import runner_in_a_thread  # noqa: F401

from ktui import api
from ktui.model.race import RaceStage

PASSES = """\
PASSES = 32  # 越少越快

def scale(x):
    for _ in range(PASSES):
        y = x * 2 + 1
    return y
"""
TROUBLE = """\
import os, time

MODE = 0
calls = []

def scale(x):
    calls.append(None)
    if MODE == 1:
        os.abort()
    if MODE == 2:
        time.sleep(999)
    if MODE == 3:
        return x * 2
    if MODE == 4:  # Right in the timed cases alone.
        return (x * 2 + 1) * (len(x) % 2 == 0)
    if MODE == 5 and len(calls) > 12:
        raise MemoryError("out of memory")
    for _ in range(8 if MODE == 6 else 40):
        y = x * 2 + 1
    return y
"""


def statuses(race, knob):
    return {each["params"][knob]: each["status"] for each in race["variants"]}


@pytest.fixture
def tunable(project):
    (project.root / "kernel.py").write_bytes(PASSES.replace("\n", "\r\n").encode())
    project.commit()
    return project


def test_a_winner_is_confirmed_kept_as_one_decision_and_the_losers_are_remembered(tunable):
    # An older edit of the same file stays out of the keep.
    with (tunable.root / "kernel.py").open("ab") as file:
        file.write(b"\r\n\r\n# A note.\r\n")
    before = (tunable.root / "kernel.py").read_bytes()
    race = tunable.json("tune", "scale", "--param=PASSES=0,2..128x4", "--apply", "--budget=20")
    assert statuses(race, "PASSES") == {
        **{2: "winner", 8: "behind", 32: "behind", 128: "behind", 0: "raised"}
    }
    assert [each["params"] for each in race["variants"] if each["is_today"]] == [{"PASSES": 32}]
    assert (race["winner"]["params"], race["verdict"]) == ({"PASSES": 2}, "faster")
    run = api.find_run(tunable.kernel, race["run"]).wait()
    assert (run.race, run.confirmed, vars(run.speedup)) == (race["id"], True, race["speedup"])

    assert (tunable.root / "kernel.py").read_bytes() == before.replace(b"= 32", b"= 2")
    (decision,) = tunable.memory.decisions
    assert (decision.id, decision.outcome.value) == (race["applied"]["decision"], "keep")
    assert run.id in decision.run and tunable.memory.hypothesis is None
    assert "+# A note." in tunable.git("diff") and "PASSES = 2" in tunable.git(
        "show", "HEAD:kernel.py"
    )

    rows = list(csv.DictReader(io.StringIO(tunable.ktui("table", "race", "scale").stdout)))
    assert [row["PASSES"] for row in rows] == ["2", "8", "32", "128", "0"]
    table = api.race_table(api.find_race(tunable.kernel).wait())
    assert (str(table["PASSES"].dtype), table["large_us"].count()) == ("Int64", 4)

    ideas = ["Raise passes to 8", "把PASSES改为128，少读一次", "PASSES=0", "PASSES=2, unroll by 8"]
    recalled = [each["raced"] for each in tunable.json("recall", "scale", *ideas)["results"]]
    assert [[each["value"] for each in found] for found in recalled] == [[8], [128], [0], []]
    assert recalled[0][0]["source_hash"] == race["source"]["source_hash"]
    assert recalled[0][0]["loss_percent"] > 50 and recalled[0][0]["is_of_today"]
    said = tunable.ktui("propose", "scale", "PASSES=8", f"--evidence={run.id}", "--expect=5").stdout
    assert f"{race['id']} raced PASSES=8: at best" in said
    refused = tunable.ktui("tune", "scale", "--show", "--apply")
    assert refused.returncode == 1 and "has changed since" in refused.stderr
    tunable.write("kernel.py", PASSES)
    assert not api.recall(tunable.kernel, "PASSES=8")[0].raced[0].is_of_today


def test_each_kind_of_trouble_is_named_and_a_wrong_variant_never_wins(project):
    project.write("kernel.py", TROUBLE)
    project.write("spec.py", SPEC + 'EDGE_CASES = {"odd": {"n": 7}}\n')
    race = project.json("tune", "scale", "--param=MODE=0..6", "--timeout=2", "--budget=0.05")
    assert statuses(race, "MODE") == {
        **{6: "winner", 0: "behind", 1: "crashed", 2: "hung", 3: "wrong", 4: "wrong"},
        5: "does-not-fit",
    }
    failed = {each["params"]["MODE"]: each for each in race["variants"] if each["problem"]}
    assert "SIGABRT" in failed[1]["problem"]["message"] and failed[4]["problem"]["case"] == "odd"
    assert not any(each["time"] or each["cases"] for each in failed.values())
    assert project.read("kernel.py") == TROUBLE


def test_a_keep_names_only_the_knobs_that_it_changes(project):
    project.write("kernel.py", "NUM_STAGES = 2\n" + PASSES)
    project.commit()
    flags = "--param=PASSES=2,32", "--param=NUM_STAGES=2", "--budget=20"
    race = project.json("tune", "scale", *flags, "--apply")
    assert race["winner"]["changed"] == ["PASSES"]
    assert f"Tune to PASSES=2, the best of 2 ({race['id']})" in project.git("log", "-1")


def test_a_computed_value_races_as_it_is_and_a_constant_in_its_place_is_not_kept_unasked(project):
    project.write(
        "kernel.py",
        SLOWER.replace("    for", "    UNROLL = min(32, len(x))\n    for").replace(
            "range(32)", "range(UNROLL)"
        ),
    )
    project.commit()
    race = project.json("tune", "scale", "--param=UNROLL=2", "--budget=20", "--apply")
    assert statuses(race, "UNROLL") == {2: "winner", "as-is": "behind"}
    assert race["variants"][1]["is_today"] and "UNROLL = 2" in project.read("kernel.py")
    assert "UNROLL is no longer computed" in race["applied"]["why_open"]
    assert not project.memory.decisions


def test_what_keeps_todays_version_from_loading_ends_the_race_at_once(project):
    project.write("kernel.py", "import no_such_package\n" + PASSES)
    race = project.json("tune", "scale", "--param=PASSES=1..9", status=1)
    assert "no_such_package" in race["problem"]["message"]
    assert race["problem"]["side"] == "baseline"
    assert {each["status"] for each in race["variants"]} == {"waiting"}


def test_a_variant_file_whose_entry_lacks_a_knob_is_refused(tunable):
    tunable.write("other.py", f"def unused(PASSES=4): pass\n{FAST}")
    said = tunable.ktui("tune", "scale", "--variant=other.py", "--param=PASSES=2,4")
    assert said.returncode == 2 and "The entry in other.py has no PASSES" in said.stderr


def test_nothing_is_written_once_a_file_that_the_kernel_loads_unnamed_has_changed(project):
    project.write("kernel.py", '__import__("hel" + "per")\n' + PASSES)
    project.write("helper.py", "")
    project.commit()
    race = api.tune(project.kernel, {"PASSES": [2]}, budget=20).wait()
    project.write("helper.py", "# A note.\n")
    with pytest.raises(api.Refusal, match="has changed since"):
        api.apply_winner(project.kernel, race)
    assert "PASSES = 32" in project.read("kernel.py")


def test_variants_that_fail_alike_are_listed_once_with_the_values_they_share(project):
    guard = 'assert ROWS < 8, f"{ROWS * COLS} is too many"\n'
    project.write("kernel.py", f"ROWS = 1\nCOLS = 1\n{guard}{FAST}")
    said = project.ktui("tune", "scale", "--param=ROWS=1,8", "--param=COLS=1..3", "--budget=0.01")
    assert said.stdout.count("✗") == 2, said.stdout  # The other is among the knobs' costs.
    assert "3 variants (ROWS=8)" in said.stdout and "8 is too many" in said.stdout


def test_files_race_and_one_that_only_the_confirming_run_finds_wrong_gives_way(project):
    project.write("spec.py", SPEC + 'TIERS = {"long": {"odd": {"n": 2049}}}\n')
    project.write("kernel.py", SLOWER)
    project.write("twice.py", FAST.replace("range(2)", "range(8)"))
    project.commit()
    hypothesis = project.propose()
    files = {
        "imports.py": "from twice import scale\n",
        "even.py": "def scale(x):\n    return x * 2 + 1 if len(x) % 2 == 0 else x\n",
        "wrong.py": WRONG,
        "broken.py": "def scale(x:\n",
    }
    flags = [f"--variant={project.write(f'ideas/{name}', text)}" for name, text in files.items()]
    race = project.json("tune", "scale", *flags, "--apply", "--budget=20")
    assert statuses(race, "file") == {
        "ideas/imports.py": "winner",
        "ideas/even.py": "wrong",
        "ideas/wrong.py": "wrong",
        "ideas/broken.py": "does-not-build",
    }
    # The hypothesis was the user's, and so is the decision. The race's run backs it.
    assert (race["applied"]["hypothesis"], race["applied"]["decision"]) == (hypothesis, None)
    assert race["run"] in project.json("decide", "scale", "keep")["run"]
    assert project.git("show", "HEAD:kernel.py") == "from twice import scale"


def test_a_winner_that_is_no_faster_than_today_is_not_written(tunable):
    race = tunable.json(
        "tune", "scale", "--param=PASSES=128,512", "--apply", "--case=small", status=1
    )
    assert (race["verdict"], race["applied"], race["cases"]) == ("slower", None, ["small"])
    assert not tunable.git("diff", "--", "kernel.py") and not tunable.memory.decisions


def test_a_large_space_is_searched_within_its_budget(tunable):
    race = api.tune(tunable.kernel, {"PASSES": "1..60"}, most=20, cases="small", budget=0.05).wait()
    assert (race.space, len({each.params["PASSES"] for each in race.variants})) == (60, 20)
    assert race.winner.params["PASSES"] < 20


@pytest.mark.runner_process
def test_a_race_can_be_killed_or_cancelled_and_then_resumes_with_what_it_knew(project):
    project.write(
        "kernel.py",
        """\
        import os, time
        MODE = 0
        with open("loaded.log", "a") as log:
            print(MODE, file=log)
        def scale(x):
            while MODE == 2 and os.path.exists("hold"):
                time.sleep(0.01)
            return x * 2 + (MODE != 1)
        """,
    )
    project.write(".gitignore", "loaded.log\n")
    hold, loaded = project.write("hold", ""), project.write("loaded.log", "")
    started = project.json("tune", "scale", "--param=MODE=1,2", "--detach", "--budget=0.02")
    handle = api.find_race(project.kernel, started["id"])
    until(lambda: loaded.read_text() == "0\n1\n2\n")
    assert project.json("runs")["races"][0]["id"] == handle.id
    assert "still running" in project.json("tune", "scale", "--param=MODE=1", status=1)["error"]
    runner_of(handle).kill()
    assert "ended from outside" in handle.wait().problem.message

    api.resume_race(project.kernel)
    until(lambda: loaded.read_text() == "0\n1\n2\n0\n2\n")
    assert handle.poll().stage is RaceStage.SCREENING
    assert project.json("cancel")["cancelled"]
    hold.unlink()
    race = project.ktui("tune", "scale", "--resume", "--json")
    assert '"params": {"MODE": 2}, "status": "winner"' in race.stdout
    assert loaded.read_text().count("1") == 1
    assert "nothing left to resume" in project.json("tune", "scale", "--resume", status=1)["error"]


def runner_of(handle):
    """The process that this test has started for a race."""
    children = psutil.Process().children()
    return next(
        each
        for each in children
        if each.status() != "zombie" and str(handle.folder) in each.cmdline()
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--param=PASES=1,2"], "PASSES"),
        (["--param=PASSES=1;import os"], "import os"),
        (["--param=PASSES=1,2", "--where=PASSES > 2"], "No variant meets"),
        (["--param=PASSES=1,2", "--where=exit()"], "cannot have"),
        (["--variant=missing.py"], "missing.py"),
        (["--param=PASSES=1,2", "--most=0"], "from 1 to"),
        (["--show"], "no races yet"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tunable, flags, cause):
    assert cause in tunable.json("tune", "scale", *flags, status=2)["error"]
    assert not list(tunable.kernel.races_folder.glob("*"))
