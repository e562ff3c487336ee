"""What a trace says of how kernels were launched, and the findings that depend on it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktui.profiles.diagnosis import diagnose, trimmed
from ktui.profiles.formats import read_profile
from ktui.profiles.timeline import Timeline


def launch(name, start_us, time_us, blocks=1320, **args):
    args = {"device": 0, "stream": 7, "grid": [blocks, 1, 1], "block": [256, 1, 1], **args}
    return {"ph": "X", "cat": "kernel", "name": name, "ts": start_us, "dur": time_us, "args": args}


def host_call(name, correlation):
    return {"ph": "X", "cat": "cuda_runtime", "name": name, "args": {"correlation": correlation}}


@pytest.fixture
def findings(tmp_path):
    def of(*events):
        path = tmp_path / "trace.json"
        devices = [{"id": number, "numSms": 100} for number in (0, 1)]
        path.write_text(json.dumps({"traceEvents": events, "deviceProperties": devices}))
        return [each for each in diagnose(trimmed(read_profile(path))) if each.kernel == "k"]

    return of


@pytest.mark.parametrize(
    ("others", "said"),
    [
        ([launch("gemm", 0, 1000, stream=9)], None),
        ([launch("gemm", 100 * step, 95, stream=9) for step in reversed(range(10))], None),
        ([launch("half", 0, 1000, 40, stream=stream) for stream in (8, 9)], None),
        ([launch("gemm", 750, 1000, stream=9)], "empty for 75% of its time"),
        ([launch("small", 0, 1000, 4, stream=9)], "empty for 100% of its time"),
        ([launch("gemm", 1000, 1000, stream=9)], "nothing to do"),
        ([launch("gemm", 0, 1000, stream=9, device=1)], "nothing to do"),
    ],
)
def test_multiprocessors_idle_only_while_no_other_stream_fills_them(findings, others, said):
    found = findings(launch("k", 0, 1000, 20), *others)
    assert [said in each.explanation for each in found] == ([True] if said else [])


@pytest.mark.parametrize(
    ("args", "calls", "said"),
    [
        ({"correlation": 1}, [host_call("cudaGraphLaunch", 1)], "already"),
        ({"correlation": 1}, [host_call("hipGraphLaunch", 1)], "already"),
        ({"correlation": 1}, [host_call("cuGraphLaunch_ptsz", 1)], "already"),
        ({"graph id": 3, "graph node id": 12}, [], "already"),
        ({"correlation": 2, "graph id": 0}, [host_call("cudaGraphLaunch", 1)], "use a CUDA graph"),
        ({"correlation": 1}, [], "If it is launched eagerly"),
    ],
)
def test_a_graph_is_advised_only_for_launches_outside_one(findings, args, calls, said):
    (found,) = findings(launch("k", 0, 3, **args), *calls)
    assert said in found.explanation
    assert ("cuda-graphs" in found.in_use) == (said == "already")


@settings(max_examples=60)
@given(st.lists(st.lists(st.booleans(), min_size=12, max_size=12), min_size=1, max_size=4))
def test_the_overlap_is_the_time_in_which_another_stream_runs(streams):
    timeline = Timeline()
    for number, ticks in enumerate(streams):
        for tick, is_busy in enumerate(ticks):
            if is_busy:
                timeline.add(number, str(number), tick, 1)
    found = {number: each.shared_us for number, each in timeline.overlaps().items()}
    for number in range(len(streams)):
        shared = [busy[number] and sum(busy) > 1 for busy in zip(*streams, strict=True)]
        assert found.get(number, 0) == sum(shared)
