"""A Triton driver for a card that is not there. Kernels are really compiled, and never run.

A launch computes `out = 2 * x + 1` on the host, and takes as long as `cost_us(metadata)` says.
"""

import os
import time
from types import SimpleNamespace

os.environ.pop("TRITON_INTERPRET", None)

import triton
from triton.backends.compiler import GPUTarget


def now():
    # A card has a clock of its own, which ktui does not take for a tuner's.
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def insert(cost_us):
    # Triton would hash its whole library in each process, to tell its builds apart.
    triton.runtime.cache.triton_key = lambda: f"{triton.__version__} for a fake card"

    def launcher(source, metadata):
        def launch(*arguments):
            end = now() + cost_us(metadata) / 1e6
            x, out = (each for each in arguments if hasattr(each, "data_ptr"))
            out.copy_(2 * x + 1)
            while now() < end:
                pass

        return launch

    utils = SimpleNamespace(
        load_binary=lambda *_: (1, 1, 32, 0, 256),
        unload_module=lambda _: None,
        get_device_properties=lambda _: {"max_shared_mem": 1 << 16},
    )
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
            launcher_cls=launcher,
            utils=utils,
        )
    )
