"""Process-wide settings. A side that flips one changes the other side and the reference too."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch

from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem, Side

_MATMUL, _CUDNN = torch.backends.cuda.matmul, torch.backends.cudnn
_ATTRIBUTES = {
    "cuda.matmul": (
        _MATMUL,
        "allow_tf32",
        "fp32_precision",
        "allow_fp16_reduced_precision_reduction",
        "allow_bf16_reduced_precision_reduction",
        "allow_fp16_accumulation",
    ),
    "cudnn": (_CUDNN, "allow_tf32", "fp32_precision", "enabled", "benchmark", "deterministic"),
    "mkldnn": (torch.backends.mkldnn, "enabled"),
}
_SWITCHES: dict[str, Callable[[], object]] = {
    **{
        f"torch.backends.{path}.{name}": partial(getattr, owner, str(name))
        for path, (owner, *names) in _ATTRIBUTES.items()
        for name in names
    },
    **{
        name: partial(os.environ.get, name)
        for name in ("TRITON_F32_DEFAULT", "NVIDIA_TF32_OVERRIDE", "CUDA_LAUNCH_BLOCKING")
    },
    "torch.set_float32_matmul_precision": torch.get_float32_matmul_precision,
    "torch.use_deterministic_algorithms": torch.are_deterministic_algorithms_enabled,
    "torch.set_default_dtype": torch.get_default_dtype,
    "torch.set_grad_enabled": torch.is_grad_enabled,
    "torch.set_autocast_enabled": torch.is_autocast_enabled,
    "torch.set_num_threads": torch.get_num_threads,
    "torch.backends.cuda.enable_flash_sdp": torch.backends.cuda.flash_sdp_enabled,
    "torch.backends.cuda.enable_mem_efficient_sdp": torch.backends.cuda.mem_efficient_sdp_enabled,
}


# A side may set these as it is imported, and they then hold only while it runs.
_OWN_ON_IMPORT = ("torch.backends.cudnn.benchmark", "TRITON_F32_DEFAULT")


def _read(getter: Callable[[], object]) -> object:
    try:
        value = getter()
    except (AttributeError, RuntimeError):
        # An older torch lacks it, or a newer one refuses to mix its two TF32 interfaces.
        return None
    # Turning TF32 on and off again leaves "ieee" where there was "none", which means the same.
    return "ieee" if value == "none" else value


@contextmanager
def switches_kept(side: Side, *, importing: bool = False) -> Iterator[None]:
    """Refuse a side that leaves a process-wide setting changed at the end of the block."""
    before = {name: _read(getter) for name, getter in _SWITCHES.items()}
    yield
    for name, getter in _SWITCHES.items():
        if importing and name in _OWN_ON_IMPORT:
            continue
        if (after := _read(getter)) != before[name]:
            message = tr(
                "{name} went from {before} to {after}, which changes the other side too. "
                "Put it back before returning, or set it in the spec.",
                name=name,
                before=before[name],
                after=after,
            )
            raise Invalid(Problem(Fault.GLOBAL_SWITCH, message, side))


@contextmanager
def tf32_off() -> Iterator[None]:
    """Turn TF32 off for the block, and put the spec's choice back afterwards."""
    changed: list[tuple[object, str, object]] = []
    for owner in (_MATMUL, _CUDNN):
        allowed = _read(partial(getattr, owner, "allow_tf32"))
        if allowed is not False:
            name, off = ("allow_tf32", False) if allowed else ("fp32_precision", "ieee")
            changed.append((owner, name, getattr(owner, name)))
            setattr(owner, name, off)
    try:
        yield
    finally:
        for changed_owner, name, value in changed:
            setattr(changed_owner, name, value)
