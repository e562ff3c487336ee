"""Running a backward pass, and collecting the gradients that it gives."""

from collections.abc import Iterable, Mapping
from functools import partial

import torch
from torch import Tensor, nn
from torch.autograd.graph import _engine_run_backward, get_gradient_edge

from ktui.worker.tensors import Inputs, leaves, named_tensors, tensors_in

Gradients = dict[str, Tensor | None]
"""By name. One that the pass never came to is left out, and one that it withheld is None."""


def differentiated(
    inputs: Inputs, weights: Mapping[str, Tensor], trains_weights: bool = False
) -> dict[str, Tensor]:
    """Return each input and parameter that needs a gradient, by the name of that gradient.

    Parameters require one by default, so they count only if an input does, or with
    `trains_weights` if no input can.
    """
    tensors = named_tensors(inputs, "args")
    found = {name: each for name, each in tensors.items() if each.requires_grad}
    could = any(each.is_floating_point() or each.is_complex() for each in tensors.values())
    if not found and (could or not trains_weights):
        return {}
    for path, leaf in leaves(inputs, "args"):
        if isinstance(leaf, nn.Module):
            found |= dict(leaf.named_parameters(prefix=path))
    found |= weights
    return {f"{name}.grad": each for name, each in found.items() if each.requires_grad}


def forget_gradients(trained: Mapping[str, Tensor]) -> None:
    """Clear what an earlier `backward` has left, which the next would add to."""
    for leaf in trained.values():
        leaf.grad = None


def draw_upstream(outputs: Mapping[str, Tensor], seed: int) -> dict[str, Tensor]:
    """Return a random gradient for each of these outputs."""
    drawn = {}
    for offset, (name, output) in enumerate(outputs.items()):
        generator = torch.Generator(output.device).manual_seed(seed + 1 + offset)
        dtype = torch.promote_types(output.dtype, torch.float32) if output.itemsize > 1 else None
        values = torch.randn(output.shape, dtype=dtype, device=output.device, generator=generator)
        if output.numel() == 1:
            values += values.sgn() / 2  # A loss's, which scales every gradient.
        drawn[name] = values.to(output.dtype)
    return drawn


def run_any_backward(returned: object, trained: Mapping[str, Tensor]) -> None:
    """Run a call's backward pass, if it has one, only for what that launches."""
    tensors = named_tensors(returned, "output")
    outputs = {name: each for name, each in tensors.items() if each.grad_fn}
    if outputs and trained:
        Backward(outputs, draw_upstream(outputs, 0), trained)()


def passes_through(node_name: str, outputs: object) -> bool:
    """Whether the backward pass from these outputs has a step whose name begins so."""
    pending = [each.grad_fn for each in tensors_in(outputs)]
    seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [following for following, _ in node.next_functions]
    return any(node.name().startswith(node_name) for node in seen)


class Backward:
    """The backward pass of one call, ready to run once."""

    def __init__(
        self,
        outputs: Mapping[str, object],
        upstream: Mapping[str, Tensor],
        trained: Mapping[str, Tensor],
    ) -> None:
        self._roots = [_tensor(outputs[name]) for name in upstream]
        self._upstream = [
            each.to(root.dtype) for each, root in zip(upstream.values(), self._roots, strict=True)
        ]
        self._trained = trained
        self._nodes = {name: get_gradient_edge(leaf).node for name, leaf in trained.items()}

    def __call__(self) -> Gradients:
        # Hooks take the gradients, as storing one in `grad` may copy it, which would be timed.
        # `torch.autograd.grad` would not copy either, but a reentrant checkpoint refuses it.
        found: Gradients = {}
        hooks = [
            node.register_prehook(partial(_take, found, name)) for name, node in self._nodes.items()
        ]
        try:
            # On this thread, where the side's steps are traced.
            with torch.autograd.set_multithreading_enabled(False):
                # `torch.autograd.backward` imports SymPy to compare shapes, in half a second.
                _engine_run_backward(
                    (*self._roots,),
                    (*self._upstream,),
                    keep_graph=False,
                    create_graph=False,
                    inputs=(),
                    allow_unreachable=True,
                    accumulate_grad=True,
                )
        finally:
            for hook in hooks:
                hook.remove()
        for name, leaf in self._trained.items():
            if leaf.grad is not None:  # The kernel has added to it directly.
                _take(found, name, [leaf.grad])
        return found


def _take(found: Gradients, name: str, gradients: Iterable[Tensor | None]) -> tuple[None]:
    (new,), earlier = gradients, found.get(name)
    if earlier is None:
        found[name] = new
    elif new is not None:
        found[name] = earlier + new
    return (None,)


def _tensor(output: object) -> Tensor:
    assert isinstance(output, Tensor)
    return output
