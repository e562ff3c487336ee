"""NVML's wrapper, with the real module's errors and a stand-in for the card."""

from dataclasses import replace
from types import SimpleNamespace

import pynvml
import pytest

from ktui.model.job import Environment
from ktui.model.run import Mode, Reading, Run, Status, Version
from ktui.runs.status import concluded
from ktui.runs.telemetry import Card, Draw, card_of, worst_of

WORKER = 4242


def card(workers=(WORKER,), **answers):
    def answering(value):
        def query(*_):
            if isinstance(value, Exception):
                raise value
            return value

        return query

    calls = {
        "nvmlInit": None,
        "nvmlSystemGetDriverVersion": "580.1",
        "nvmlDeviceGetHandleByUUID": "handle",
        "nvmlDeviceGetPowerUsage": 412_340,
        "nvmlDeviceGetEnforcedPowerLimit": 700_000,
        "nvmlDeviceGetClockInfo": 1980,
        "nvmlDeviceGetTemperatureV": 61,
        "nvmlDeviceGetCurrentClocksEventReasons": 0x05,
        "nvmlDeviceGetComputeRunningProcesses": [SimpleNamespace(pid=WORKER)],
    } | answers
    real = {name: value for name, value in vars(pynvml).items() if name.startswith("NVML")}
    return Card(
        "GPU-1", workers, SimpleNamespace(**real, **{k: answering(v) for k, v in calls.items()})
    )


def status(*readings):
    source = Version("k.py:f", "0")
    run = Run(
        id="R1",
        mode=Mode.QUICK,
        started="",
        command="",
        seed=0,
        bar_percent=3,
        candidate=source,
        spec=source,
        telemetry=worst_of(readings),
    )
    return concluded(run, ()).status


def test_a_healthy_card_that_is_power_capped_is_marked_but_passes():
    reading = card().read()
    assert reading == Reading(1980, 61, 412.3, ("power cap",), 0)
    assert status(reading) is Status.PASS


def test_a_field_that_is_not_offered_is_missing_and_old_names_are_tried():
    reading = card(
        nvmlDeviceGetPowerUsage=pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED),
        nvmlDeviceGetTemperatureV=pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND),
        nvmlDeviceGetTemperature=55,
    ).read()
    assert (reading.power_w, reading.temperature_c, status(reading)) == (None, 55, Status.PASS)


@pytest.mark.parametrize(("pids", "others"), [([], 0), ([7], 0), ([7, 8], 1), ([WORKER, 8], 1)])
def test_the_worker_is_not_another_process_even_under_the_hosts_id(pids, others):
    processes = [SimpleNamespace(pid=pid) for pid in pids]
    assert card(nvmlDeviceGetComputeRunningProcesses=processes).read().other_processes == others


@pytest.mark.parametrize(
    "answers",
    [
        {"nvmlDeviceGetTemperatureV": 85},
        {"nvmlDeviceGetComputeRunningProcesses": [SimpleNamespace(pid=pid) for pid in (WORKER, 9)]},
        {"nvmlDeviceGetClockInfo": pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)},
        {"nvmlInit": pynvml.NVMLLibraryMismatchError("the driver is newer")},
    ],
)
def test_one_bad_reading_makes_the_run_unstable(answers):
    assert status(card().read(), card(**answers).read(), card().read()) is Status.UNSTABLE


@pytest.mark.parametrize(
    ("pids", "others"), [([1, 2], 0), ([1, 2, 9], 1), ([1, 9], 1), ([7, 8], 0), ([7, 8, 9], 1)]
)
def test_neither_of_two_workers_is_another_process(pids, others):
    processes = [SimpleNamespace(pid=pid) for pid in pids]
    reading = card(workers=(1, 2), nvmlDeviceGetComputeRunningProcesses=processes).read()
    assert reading.other_processes == others


def power_field(code):
    field = pynvml.c_nvmlFieldValue_t(nvmlReturn=code)
    field.value.uiVal = 698_760
    return [field]


def test_the_draw_is_the_instant_power_where_the_card_has_it():
    instant = card(nvmlDeviceGetFieldValues=power_field(pynvml.NVML_SUCCESS))
    assert instant.draw() == Draw(1980, 698.8, 700, capped=True)
    older = card(
        nvmlDeviceGetFieldValues=power_field(pynvml.NVML_ERROR_NOT_SUPPORTED),
        nvmlDeviceGetCurrentClocksEventReasons=0x01,
    )
    assert older.draw() == Draw(1980, 412.3, 700, capped=False)


def test_a_draw_that_fails_is_unknown_and_is_no_failure_of_the_run():
    failing = card(nvmlDeviceGetEnforcedPowerLimit=pynvml.NVMLError(pynvml.NVML_ERROR_UNKNOWN))
    assert (failing.draw().limit_w, failing.read().error) == (None, None)
    absent = card(nvmlInit=pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))
    assert absent.draw() == Draw(None, None, None, None)


def test_only_an_nvidia_gpu_has_a_card_to_read():
    nvidia = Environment("cuda", "NVIDIA H200", "3.12", "2.13", "host", uuid="GPU-1")
    assert isinstance(card_of(nvidia, [WORKER]), Card)
    assert card_of(replace(nvidia, device="cpu"), [WORKER]) is None
    assert card_of(replace(nvidia, rocm="7.0"), [WORKER]) is None
