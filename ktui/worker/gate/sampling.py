"""Calling a random kernel and its reference many times on one set of inputs."""

import random
from functools import partial

import torch
from torch import Tensor

from ktui.worker.backward import Backward, forget_gradients
from ktui.worker.gate.answer import Answer
from ktui.worker.gate.distribution import require_same_distribution
from ktui.worker.gate.gradients import GradientCheck, right_gradients
from ktui.worker.gate.reference import Outputs, call_reference
from ktui.worker.kernel import LoadedKernel
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, cloned, identical, tensors_in

_TRIES = 32
_SEEDS = 1 << 31
# A seed and an offset. A longer tensor such as `seed_nodes` holds something else.
_SEED_WORDS = 2


def gives_random_results(spec: Spec, values: Inputs) -> bool:
    """Whether the reference's result on these inputs varies from call to call."""
    seeds = random.Random(0)

    def results() -> list[Tensor]:
        return tensors_in(call_reference(spec, _reseeded(spec, values, seeds)).outputs)

    first = results()
    return any(not all(map(identical, first, results())) for _ in range(_TRIES))


def compare_many_calls(kernel: LoadedKernel, answer: Answer, gradients: GradientCheck) -> int:
    """Return how many calls were compared. Raises Invalid unless the distributions agree."""
    spec, seeds = answer.spec, random.Random(answer.seed)
    expected = {each.name: each for each in answer.expected}
    upstream: dict[str, Tensor] = {}
    if gradients.compared:
        right = right_gradients(answer, gradients.through)
        upstream = right.upstream
        expected |= {name: right.expected[name] for name in gradients.compared}

    def with_gradients(outputs: Outputs, trained: dict[str, Tensor]) -> Outputs:
        if not upstream:
            return outputs
        # A backward pass may destroy the outputs and the upstream gradients.
        kept = dict(zip(outputs, cloned((*outputs.values(),)), strict=True))
        got = Backward(outputs, {name: each.clone() for name, each in upstream.items()}, trained)()
        zeros = {name: expected[name].native * 0 for name in gradients.compared}
        return {**kept, **zeros, **{name: each for name, each in got.items() if each is not None}}

    def of_reference() -> Outputs:
        call = call_reference(spec, _reseeded(spec, answer.values, seeds))
        with spec.running():
            return with_gradients(call.outputs, call.leaves)

    def of_kernel() -> Outputs:
        inputs = cloned(_reseeded(spec, answer.values, seeds))
        trained = kernel.trained(inputs)
        forget_gradients(trained)
        outputs = answer.outputs(kernel.call(inputs), inputs)
        answer.judge(outputs)
        return kernel.perform(partial(with_gradients, outputs, trained)) if upstream else outputs

    return require_same_distribution(of_reference, of_kernel, expected, answer.seed)


def _reseeded(spec: Spec, values: Inputs, seeds: random.Random) -> Inputs:
    """The values, with a new number for each that the reference calls a seed."""
    changed = list(values)
    for index, (name, value) in enumerate(zip(spec.argument_names(), values, strict=False)):
        if "seed" not in name.lower():
            continue
        if type(value) is int:
            changed[index] = seeds.randrange(_SEEDS)
        elif isinstance(value, Tensor) and _holds_seeds(name, value):
            changed[index] = value.clone().random_(min(_SEEDS, torch.iinfo(value.dtype).max))
    return tuple(changed)


def _holds_seeds(name: str, tensor: Tensor) -> bool:
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype is torch.bool:
        return False
    return tensor.numel() <= _SEED_WORDS or name.lower().endswith(("seed", "seeds"))
