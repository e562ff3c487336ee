"""Kernels that tune themselves: Triton's tuner is steered, and any other starts afresh."""

import random
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from budgets import BRIEF_S, PATIENT_S
from groups import imports_torch
from places import SUPPORT
from projects import PATIENT, SPEC, TRITON
from threaded import runner_in_a_thread  # noqa: F401

from ktui.loop.decide.review import review
from ktui.model.gate import CautionCode, Fault
from ktui.model.memory import Outcome
from ktui.model.run import Status, Verdict

needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")

ONE_CASE = SPEC + 'CASES = {"only": {"n": 1024}}\n'


def autotuned(warps, options="", tuner="triton.autotune"):
    configs = f"[triton.Config({{}}, num_warps=w) for w in {warps}]"
    decorator = f"@{tuner}({configs}, key=[]{options})\n"
    return TRITON.replace("@triton.jit\ndef kernel", f"{decorator}@triton.jit\ndef kernel")


def pins(run, side):
    return [pin.config for case in run.cases for pin in getattr(case, f"{side}_ran").pins]


@imports_torch
def test_a_race_finds_a_lead_of_two_percent_and_spends_little_on_the_slow(monkeypatch):
    from ktui.worker.timing.clocks import WallClock
    from ktui.worker.tuning.race import race

    class Noisy(WallClock):
        """A clock that reads what the calls say that they cost, with noise and interrupts."""

        def __init__(self, seed):
            self.random, self.cost_us = random.Random(seed), 0

        def stop(self):
            interrupt = 5 if self.random.random() < 0.03 else 1
            self._times.append(self.cost_us * self.random.gauss(1, 0.02) * interrupt)

    # Neither a busy machine, which would cut a stage short, nor the order of the calls is chance.
    monkeypatch.setattr("ktui.worker.tuning.race._STAGE_S", 1000)
    seeded = SimpleNamespace(Random=partial(random.Random, 0))
    monkeypatch.setattr("ktui.worker.tuning.race.random", seeded)
    costs = {"best": 10, "close": 10.2, "near": 10.4} | {f"slow {n}": 13 + n for n in range(20)}
    for seed in range(20):
        clock, calls = Noisy(seed), []

        def call(name, clock=clock, calls=calls):
            clock.cost_us = costs[name]
            calls.append(name)

        standings = race({name: lambda name=name: call(name) for name in costs}, clock)
        assert (next(iter(standings)), standings.keys()) == ("best", costs.keys())
        assert calls.count("slow 9") < 8


@needs_triton
def test_each_side_gets_its_best_config_for_each_case_and_equal_code_an_equal_one(shop):
    """4 and 8 warps tie, 1 is slow, and 16 does not fit. The tuner's own key has no size."""
    shop.write("fake_card.py", (SUPPORT / "fake_card.py").read_text())
    card = "import fake_card\nfake_card.insert(lambda kernel: max(100, 400 / kernel.num_warps))\n"
    subclass = """
from triton.runtime.autotuner import Autotuner
class Cached(Autotuner):
    def run(self, *arguments, **keywords):
        return super().run(*arguments, **keywords)
def cached(configs, key):
    return lambda fn: Cached(fn, fn.arg_names, configs, key, None, None, cache_results=True)
"""
    source = card + subclass + autotuned((1, 4, 8, 16), tuner="cached")
    run = shop.compare(
        "# A comment that moves each line.\n" + source, baseline=source, budget=BRIEF_S
    )
    assert pins(run, "baseline") == pins(run, "candidate"), run.reasons
    assert [
        each.partition(",")[0] in ("num_warps=4", "num_warps=8") for each in pins(run, "baseline")
    ] == [True] * 2
    for case in run.cases:
        (launch,) = case.candidate_ran.launches
        assert case.baseline_ran.launches == (launch,)
        assert (launch.name, launch.registers, len(launch.code)) == ("kernel", 32, 12)
    assert [case.candidate_ran.launches[0].grid for case in run.cases] == [(2, 1, 1), (8, 1, 1)]

    fewer_warps = card + subclass + autotuned((1, 2), tuner="cached")
    run = shop.compare(source, ONE_CASE, fewer_warps, budget=PATIENT_S)
    assert pins(run, "baseline")[0].startswith("num_warps=2")
    assert (run.verdict, run.confirmed) == (Verdict.FASTER, True), run.cautions + run.notes


@needs_triton
def test_the_interpreter_checks_an_autotuned_kernel_with_its_first_config(project):
    source = "import torch\n" + autotuned((2, 4)).replace("def run", "def scale")
    project.write("kernel.py", source)
    run = project.check()
    assert (run.status, pins(run, "candidate")) == (Status.PASS, ["num_warps=2, num_stages=3"] * 2)
    adding = source.replace("empty_like", "zeros_like").replace("tl.store", "tl.atomic_add")
    project.write("kernel.py", adding)
    problem = project.check().problem
    assert problem.fault is Fault.MISMATCH
    assert "reset_to_zero" in problem.message
    assert "It ran with kernel: num_warps=2" in problem.message


HOME_MADE = """
import pathlib, sys, time, torch
choices = {}

def one_way(x): return x * 2 + 1
def another(x): return 1 + 2 * x

def scale(x):
    if not choices:
        assert sys.gettrace() is None and type(torch.empty) is type(torch.zeros)
        time.perf_counter()
        log = pathlib.Path(%r)
        log.write_text(log.read_text() + "x")
        choices["best"] = another if len(log.read_text()) in %r else one_way
    return choices["best"](x)
"""


@pytest.mark.parametrize("moves", [True, False])
def test_a_home_made_tuner_chooses_afresh_and_must_choose_the_same(project, tmp_path, moves):
    project.propose()
    log = tmp_path / "tunings"
    log.touch()
    project.write("kernel.py", HOME_MADE % (str(log), (2,) if moves else ()))
    run = project.bench(options=PATIENT)
    assert (run.status, run.verdict, log.read_text()) == (Status.PASS, Verdict.FASTER, "xx")
    if moves:
        assert [each.code for each in run.cautions] == [CautionCode.TUNING]
        assert "candidate ran other code" in run.cautions[0].message
        assert (run.confirmed, review(project.state).recommended) == (False, Outcome.SHELVE)
    else:
        assert not any("other code" in each.message for each in run.cautions)
        assert run.confirmed == (not run.cautions)


@pytest.mark.gpu
def test_on_a_card_equal_code_gets_an_equal_config_and_is_said_to_be_the_same(shop):
    source = autotuned((1, 2, 4, 8))
    run = shop.compare("# A comment that moves each line.\n" + source, baseline=source)
    assert pins(run, "baseline") == pins(run, "candidate") != []
    assert [case.same_code for case in run.cases] == [True, True]
    (launch,) = run.cases[0].candidate_ran.launches
    assert (launch.name, launch.grid, len(launch.code)) == ("kernel", (2, 1, 1), 12)
    assert f"num_warps={launch.block[0] // 32}," in pins(run, "candidate")[0]


@pytest.mark.gpu
def test_a_profile_is_of_the_pinned_config(project):
    project.write("kernel.py", "import torch\n" + autotuned((1, 2, 4, 8)).replace("run", "scale"))
    run = project.bench(full=True)
    assert run.profile
    assert project.state.profiles[-1].call.launches == 1


@pytest.mark.gpu
def test_a_tuner_that_times_with_events_is_noticed_when_its_choice_moves(shop, tmp_path):
    source = f"""
        import functools, pathlib, triton.testing
        @functools.cache
        def best():
            triton.testing.do_bench(lambda: None, 1, 1)
            mark = pathlib.Path({str(tmp_path / "mark")!r})
            try:
                return mark.exists()
            finally:
                mark.touch()
        def run(x): return x * 2 + 1 if best() else x + x + 1
    """
    slow = "def run(x):\n    torch.cuda._sleep(50_000)\n    return x * 2 + 1"
    run = shop.compare(source, ONE_CASE, slow)
    assert (run.status, run.verdict, run.confirmed) == (Status.PASS, Verdict.FASTER, False)
    assert "ran other code" in run.tuning_moved.message


@pytest.mark.gpu
@pytest.mark.parametrize(
    "source",
    [
        "run = torch.compile(lambda x: x * 2 + 1)",
        "torch.backends.cudnn.benchmark = True\ndef run(x): return x * 2 + 1",
    ],
    ids=["Inductor", "cuDNN"],
)
def test_a_librarys_tuner_starts_afresh_in_a_new_worker(shop, tmp_path, source):
    note = f"import os\nopen({str(tmp_path / 'pids')!r}, 'a').write(f'{{os.getpid()}} ')\n"
    slow = "def run(x):\n    torch.cuda._sleep(50_000)\n    return x * 2 + 1"
    run = shop.compare(note + source, ONE_CASE, slow)
    assert (run.status, run.verdict) == (Status.PASS, Verdict.FASTER)
    assert len(set((tmp_path / "pids").read_text().split())) == 2
