"""Plants faults in copies of public training kernels, and counts what is caught. Needs a GPU.

    pip download --no-deps liger-kernel==0.8.7 fla-core==0.6.2 -d wheels
    python benchmarks/planted_faults.py wheels

Each copy has one fault, drawn by the seed from all that `plants.py` finds in the code that runs.
It meets a plain test and ktui's gate, and memcheck if it passes that. A fault is harmless if it
changes no bit of a result and touches no other memory. Every tuner takes its first config.
A fault that cannot be judged, as when time runs out, is listed and counts for nobody.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gate_alone import PATIENCE_S, gate, sanitize
from plants import KINDS, Plant, plants_in
from training_operators import OPERATORS, spec_file, unpack

from ktui.model.gate import Fault, SanitizerOutcome
from ktui.runs.runner.cautions import gate_cautions

PLAIN_TEST = Path(__file__).with_name("plain_test.py")


class NotJudged(Exception):
    """A test has not come to an answer."""


@dataclass(frozen=True)
class Result:
    """`caught_by` is "gate", "memcheck", "caution" or empty."""

    operator: str
    plant: Plant
    changes_a_result: bool
    plain_test_refuses: bool
    caught_by: str
    detail: str

    @property
    def is_harmful(self):
        return self.changes_a_result or self.caught_by in ("gate", "memcheck")


def plain_test(root, name, saved):
    command = [sys.executable, PLAIN_TEST, OPERATORS[name].entry, spec_file(name), saved]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=PATIENCE_S)
    if not done.stdout.strip():
        raise NotJudged(done.stderr[-1000:])
    return json.loads(done.stdout.splitlines()[-1])


class Original:
    """An operator as its library has it, which must pass."""

    def __init__(self, root, name, seed):
        self.root, self.name, self.seed = root, name, seed
        self.saved = root.parent / f"{name}.pt"
        self.live_lines = plain_test(root, name, self.saved)
        assert self.live_lines, f"No line of {name} is in Triton's code."
        self.not_judged = []
        self.outcome = gate(root, OPERATORS[name].entry, spec_file(name), seed, tunes=False)
        assert not self.outcome.problem, (name, self.outcome.problem.summary)

    def drawn_plants(self, each_kind):
        found = [
            plant
            for file, lines in sorted(self.live_lines.items())
            for plant in plants_in(file, (self.root / file).read_text(), set(lines))
        ]
        chance = random.Random(f"{self.seed} {self.name}")
        for kind in KINDS:
            of_kind = [plant for plant in found if plant.kind == kind]
            yield from chance.sample(of_kind, min(each_kind, len(of_kind)))

    def with_plant(self, plant):
        """None if the changed kernel does not compile, or cannot be judged."""
        try:
            return self._judged(plant)
        except (NotJudged, subprocess.TimeoutExpired) as error:
            self.not_judged.append(f"{self.name}, {plant}: {error}")
            return None

    def _judged(self, plant):
        with tempfile.TemporaryDirectory(dir=self.root.parent) as scratch:
            copy = Path(shutil.copytree(self.root, Path(scratch, "copy"), copy_function=os.link))
            changed = plant.applied_to((copy / plant.file).read_text())
            (copy / plant.file).unlink()
            (copy / plant.file).write_text(changed)
            plain = plain_test(copy, self.name, self.saved)
            if not plain["compiles"]:
                return None
            caught_by, detail = self._caught(copy)
        result = Result(self.name, plant, plain["changed"], plain["refused"], caught_by, detail)
        label = caught_by or ("SURVIVED" if result.is_harmful else "harmless")
        print(f"{label:9}{self.name}: {str(plant)[:170]} [{detail}]", flush=True)
        return result

    def _caught(self, copy):
        entry, spec = OPERATORS[self.name].entry, spec_file(self.name)
        found = gate(copy, entry, spec, self.seed, tunes=False)
        if found.problem and found.problem.fault in (Fault.SETUP, Fault.TIMED_OUT):
            raise NotJudged(found.problem.summary)
        if found.problem:
            return "gate", found.problem.fault.value
        if new := [each for each in gate_cautions(found.gated, self.outcome.gated) if each.is_new]:
            return "caution", new[0].code.value
        (result,) = sanitize(copy, entry, spec, found.gated, ["memcheck"])
        if result.outcome is SanitizerOutcome.FAULTY:
            return "memcheck", result.detail.partition(",")[0]
        if result.outcome is not SanitizerOutcome.CLEAN:
            raise NotJudged(result.detail)
        return "", ""


def print_report(results):
    harmful = [each for each in results if each.is_harmful]
    print(f"\n{len(results)} faults compile, and {len(harmful)} are harmful.")
    print("| Fault | Harmful | Gate | With cautions | With memcheck | assert_close |")
    for kind in (*KINDS, "all"):
        own = [each for each in harmful if kind in (each.plant.kind, "all")]
        stages = [("gate",), ("gate", "caution"), ("gate", "caution", "memcheck")]
        counts = [sum(each.caught_by in stage for each in own) for stage in stages]
        plain = sum(each.plain_test_refuses for each in own)
        print("|", " | ".join(map(str, [kind, len(own), *counts, plain])), "|")
    changing = [each for each in harmful if each.changes_a_result]
    refused = sum(each.caught_by == "gate" for each in changing)
    print(f"{len(changing)} change a result, and the gate refuses {refused} of them.")
    for each in harmful:
        if each.caught_by != "gate":
            effect = "changes a result" if each.changes_a_result else "changes no result"
            seen = "refuses" if each.plain_test_refuses else "passes"
            print(f"Passes the gate: {each.operator}, {each.plant}")
            print(f"    It {effect}, and assert_close {seen} it. {each.detail or 'It survives.'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="the folder with both wheels")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=2, help="faults of each kind in each operator")
    parser.add_argument("--only", action="append", choices=OPERATORS, metavar="OPERATOR")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        root = Path(scratch, "libraries")
        unpack(options.wheels, root)
        names = options.only or OPERATORS
        originals = list(pool.map(lambda name: Original(root, name, options.seed), names))
        # The last operators take longest to compile, so they start first.
        work = [
            (each, plant) for each in originals[::-1] for plant in each.drawn_plants(options.each)
        ]
        results = list(pool.map(lambda job: job[0].with_plant(job[1]), work))
    print_report([each for each in results if each])
    for original in originals:
        for why in original.not_judged:
            print(f"Not judged: {why}")


if __name__ == "__main__":
    main()
