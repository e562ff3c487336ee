"""Each row of tests/data/gate/cases.tsv holds, by the command line.

A row without a baseline is only checked. For `faster`, the edit turns REPEAT = 8 into 1.
"""

import csv
import json
import shutil

import pytest
from budgets import BRIEF_S, PATIENT_S
from gating import FEWEST_RANDOM_CALLS
from places import DATA
from threaded import runner_in_a_thread  # noqa: F401

CASES = DATA / "gate"
ROWS = list(csv.DictReader((CASES / "cases.tsv").read_text().splitlines(), delimiter="\t"))


def outcome(shop, row):
    shutil.copytree(CASES / row["folder"], shop.root, dirs_exist_ok=True)
    if "RANDOM" in (source := shop.read(row["spec"])):
        shop.write(row["spec"], source + FEWEST_RANDOM_CALLS)
    shop.start_repository()
    shop.commit()
    budget_s = BRIEF_S
    if row["want"] == "faster":
        shop.write("kernel.py", shop.read("kernel.py").replace("REPEAT = 8", "REPEAT = 1"))
        budget_s = PATIENT_S
    entry, spec = f"kernel.py:{row['candidate']}", f"--spec={row['spec']}"
    if row["baseline"]:
        baseline = f"kernel.py:{row['baseline']}@HEAD"
        command = "compare", baseline, entry, spec, f"--budget={budget_s}"
    else:
        shop.json("init", "case", "--entry", entry, spec)
        command = "check", "case"
    return json.loads(shop.ktui(*command, "--seed=1", "--json").stdout)


def holds(want, run):
    kind, _, word = want.partition(" ")
    problem = run["problem"] or {}
    passed = run["status"] != "INVALID"
    cautions = [caution["code"] for caution in run["cautions"]]
    return {
        "pass": passed,
        "clean": passed and not cautions,
        "fault": problem.get("fault") == word and problem.get("side") == "candidate",
        "caution": passed and word in cautions,
        "pass-or-names": passed or word in problem["advice"],
        "not-blamed": passed or problem["fault"] == "setup",
        "faster": run["verdict"] == "faster" and run["speedup"]["geomean"] > 2,
    }[kind]


@pytest.mark.parametrize("row", ROWS, ids="{folder}/{spec}:{candidate}".format_map)
def test_the_row_holds(shop, row):
    run = outcome(shop, row)
    assert holds(row["want"], run), (run["status"], run["problem"], run["cautions"])
