"""What is left to a case's floor, with the cost of a launch counted."""

import pytest

from ktui.model.headroom import FloorCause, headroom_of
from ktui.model.job import Environment, Timer
from ktui.model.run import CaseResult, Latency, Roofline


def case_of(time_us, work_us, mfu=0.01):
    latency = Latency(time_us, time_us, time_us, time_us, 20, 100, ())
    roofline = Roofline(work_us, "memory", 1.5, mfu, work_us / time_us, "datasheet")
    return CaseResult("decode", "", candidate=latency, roofline=roofline)


def timed_by(timer):
    device = "cpu" if timer is Timer.WALL else "cuda"
    return Environment(device, "H100", "3.12", "2.11", "host", timer=timer)


@pytest.mark.parametrize(
    ("timer", "time_us", "work_us", "floor_us", "speedup", "cause", "is_assumed"),
    [
        (Timer.CUPTI, 2.25, 0.16, 1.5, 1.5, FloorCause.LAUNCH, True),
        (Timer.CUPTI, 50, 40, 40, 1.25, FloorCause.MEMORY, False),
        (Timer.EVENTS, 5.5, 0.16, 4.4, 1.25, FloorCause.LAUNCH, True),
        (Timer.EVENTS, 16, 5.1, 8, 2, FloorCause.MEMORY, True),
        (Timer.WALL, 2, 0.5, 0.5, 4, FloorCause.MEMORY, False),
        # A card that launches faster than is assumed, and a time past the estimate.
        (Timer.CUPTI, 1.1, 0.16, 1.1, 1, FloorCause.LAUNCH, True),
        (Timer.CUPTI, 30, 40, 40, 1, FloorCause.MEMORY, False),
    ],
)
def test_the_floor_is_the_least_that_the_timer_could_read(
    timer, time_us, work_us, floor_us, speedup, cause, is_assumed
):
    left = headroom_of(case_of(time_us, work_us), timed_by(timer))
    assert (left.floor_us, left.speedup) == pytest.approx((floor_us, speedup))
    assert (left.cause, left.is_assumed, left.work_us) == (cause, is_assumed, work_us)


def test_another_version_is_held_to_the_same_floor():
    assert headroom_of(case_of(2.25, 0.16), timed_by(Timer.CUPTI), 15).speedup == 10


def test_a_missing_peak_or_roofline_is_not_passed_off_as_a_floor():
    place = timed_by(Timer.CUPTI)
    assert headroom_of(case_of(9, 0.16, mfu=None), place).cause is FloorCause.UNKNOWN
    assert headroom_of(CaseResult("decode", ""), place, 9) is None
