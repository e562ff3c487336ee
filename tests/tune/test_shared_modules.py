"""Variants that differ in an autotune list alone share today's modules, where that is sound."""

import sys
from dataclasses import replace
from functools import partial

import pytest

from ktui.model.job import Cache, Pass, Program
from ktui.runs.backends.link import WorkerLink

SPEC = """\
import torch
CASES = {"only": {"n": 8}}
def make_inputs(device, n):
    return (torch.randn(n, device=device, requires_grad=True),)
def reference(x):
    return x
"""
KERNEL = """\
import functools, torch, triton
import triton.language as tl

def note(text):
    with open(__file__ + ".log", "a") as log:
        print(text, file=log)

note("imported")

def note_block(arguments):
    note(arguments["BLOCK"])

@triton.autotune([triton.Config({"BLOCK": 8}, pre_hook=note_block)], key=[])
@triton.jit
def copy(x, out, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, mask=at < 8), mask=at < 8)

def every_call(x):
    out = torch.empty_like(x)
    copy[(1,)](x, out)
    return out

@functools.cache
def captured(device):
    every_call(torch.zeros(8, device=device))

def first_call_alone(x):
    captured(x.device)
    return x.clone()

@triton.autotune([triton.Config({"BLOCK": 16})], key=[])
@triton.jit
def back(x, BLOCK: tl.constexpr):
    pass

class trained(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: every_call(x))

    @staticmethod
    def backward(ctx, upstream):
        back[(1,)](upstream)
        return upstream
"""


def entered(link, folder, function, timed_pass=Pass.FORWARD):
    (folder / "spec.py").write_text(SPEC)
    (folder / "kernel.py").write_text(KERNEL)
    program = partial(Program, root=str(folder), origin=str(folder), frozen={})
    link.calls.load_spec(program(file="spec.py", function=""), ())
    link.calls.line_up(timed_pass, None, Cache.COLD)
    link.calls.enter(0, program(file="kernel.py", function=function))
    return link.calls


@pytest.mark.parametrize(
    ("function", "shares"), [("every_call", True), ("first_call_alone", False)]
)
def test_a_list_is_swapped_only_for_a_kernel_that_each_call_launches(tmp_path, function, shares):
    log = tmp_path / "kernel.py.log"
    with WorkerLink(sys.executable) as link:
        worker = entered(link, tmp_path, function)
        (today,) = worker.survey(0, ["only"])
        wider = replace(today, configs=(replace(today.configs[0], keywords={"BLOCK": 32}),))
        assert worker.enter_beside(1, 0, [wider], ["only"]) == shares
        if shares:
            for variant in (1, 0, 1):
                worker.survey(variant, ["only"])
            assert log.read_text().split()[-3:] == ["32", "8", "32"]
    assert log.read_text().count("imported") == 1


def test_a_race_of_the_backward_pass_leaves_the_other_lists_alone(tmp_path):
    with WorkerLink(sys.executable) as link:
        worker = entered(link, tmp_path, "trained.apply", Pass.BACKWARD)
        assert [each.tuner for each in worker.survey(0, ["only"])] == ["back"]
