"""Variants that differ in an autotune list alone share today's modules, where that is sound."""

import sys
from dataclasses import replace

import pytest

from ktui.model.job import Cache, Pass, Program
from ktui.runs.backends.link import WorkerLink

SPEC = """\
import torch
CASES = {"only": {"n": 8}}
def make_inputs(device, n):
    return (torch.randn(n, device=device),)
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
"""


@pytest.mark.parametrize(
    ("function", "shares"), [("every_call", True), ("first_call_alone", False)]
)
def test_a_list_is_swapped_only_for_a_kernel_that_each_call_launches(tmp_path, function, shares):
    (tmp_path / "spec.py").write_text(SPEC)
    (tmp_path / "kernel.py").write_text(KERNEL)
    log, root = tmp_path / "kernel.py.log", str(tmp_path)
    with WorkerLink(sys.executable) as link:
        worker = link.calls
        worker.load_spec(
            Program(root=root, origin=root, file="spec.py", function="", frozen={}), ()
        )
        worker.line_up(Pass.FORWARD, None, Cache.COLD)
        worker.enter(
            0, Program(root=root, origin=root, file="kernel.py", function=function, frozen={})
        )
        (today,) = worker.survey(0, ["only"])
        wider = replace(today, configs=(replace(today.configs[0], keywords={"BLOCK": 32}),))
        assert worker.enter_beside(1, 0, [wider], ["only"]) == shares
        if shares:
            for variant in (1, 0, 1):
                worker.survey(variant, ["only"])
            assert log.read_text().split()[-3:] == ["32", "8", "32"]
    assert log.read_text().count("imported") == 1
