"""Functions, methods, modules and operators serve as entries, and parameters get checked."""

from textwrap import dedent

import pytest
from budgets import PATIENT_S
from gating import cautions_of, check, compare, fault_of, spec
from threaded import runner_in_a_thread  # noqa: F401

from ktui.model.gate import Fault
from ktui.model.job import Pass

LAYER = """
    class Layer(nn.Module):
        def __init__(self, width=32):
            super().__init__()
            self.gain = nn.Parameter(torch.randn(width))

        def forward(self, x):
            return x.tanh() * self.gain

        def fused(self, x):
            return self.gain * x.tanh()
"""
# The same values, and half the gradient.
HALVED = "({0} + {0}.detach()) / 2"
INPUT = "randn(16, 32, requires_grad=True)"
OF_A_MODULE = spec(INPUT, "None", LAYER) + "reference = Layer\n"
INSTANCE = 'layer = Layer().to("cuda" if torch.cuda.is_available() else "cpu")\n'


def halving_the_gains_gradient(source):
    return (
        source.replace("self.gain *", "GAIN *")
        .replace("* self.gain", "* GAIN")
        .replace("GAIN", HALVED.format("self.gain"))
    )


@pytest.mark.parametrize("entry", ["Layer", "Layer.fused", "layer"])
def test_a_modules_parameters_are_the_references_and_their_gradients_count(project, device, entry):
    kernel = dedent(LAYER) + INSTANCE
    run = check(project, kernel, OF_A_MODULE, entry)
    assert cautions_of(run) == []
    assert set(run.cases[0].gate.gradients) == {"args[0].grad", "gain.grad"}
    wrong = check(project, halving_the_gains_gradient(kernel), OF_A_MODULE, entry)
    assert fault_of(wrong) is Fault.GRADIENT
    assert "gain.grad" in wrong.problem.message


def test_a_class_that_needs_arguments_is_built_by_make_module(project, device):
    kernel, source = (each.replace("width=32", "width") for each in (LAYER, OF_A_MODULE))
    refused = check(project, kernel, source, "Layer")
    assert fault_of(refused) is Fault.SPEC, refused.problem
    assert "def make_module(device, kind)" in refused.problem.message
    source += "def make_module(device, kind): return kind(32).to(device)"
    assert "gain.grad" in check(project, kernel, source, "Layer").cases[0].gate.gradients


def test_a_module_among_the_inputs_has_its_gradients_compared(shop, device):
    source = spec(f"{INPUT}, nn.Linear(32, 8).to(device)", "layer(x)", arguments="x, layer")
    kernel = "def run(x, layer): return x @ layer.weight.T + {}"
    run = compare(shop, kernel.format("layer.bias"), source)
    assert cautions_of(run) == []
    assert {"args[1].weight.grad", "args[1].bias.grad"} < set(run.cases[0].gate.gradients)
    wrong = compare(shop, kernel.format(HALVED.format("layer.bias")), source)
    assert fault_of(wrong) is Fault.GRADIENT
    assert "args[1].bias.grad" in wrong.problem.message


def test_a_kernelbench_problem_whose_input_needs_a_gradient_has_them_compared(shop, device):
    model = dedent(LAYER).replace("Layer", "Model")
    inputs = "def get_inputs(): return [torch.randn(16, 32, requires_grad=True)]\n"
    problem = f"import torch\nfrom torch import nn\n{model}{inputs}"
    shop.write("problem.py", problem + "def get_init_inputs(): return [32]\n")
    command = "compare", "problem.py:Model", "mine.py:ModelNew", "--spec=problem.py", "--seed=1"
    mine = model.replace("Model", "ModelNew")
    shop.write("mine.py", mine)
    run = shop.json(*command, "--budget=0.01", "--bar=500")
    assert set(run["cases"][0]["gate"]["gradients"]) == {"args[0].grad", "gain.grad"}
    shop.write("mine.py", halving_the_gains_gradient(mine))
    assert "Wrong gradient" in shop.ktui(*command).stdout


SINE = """
    import torch

    def sine(x: torch.Tensor) -> torch.Tensor:
        for _ in range(16):
            y = x.sin()
        return y

    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return sine(x)

        @staticmethod
        def backward(ctx, up):
            for _ in range(16):
                gradient = up * ctx.saved_tensors[0].cos()
            return gradient

    library = torch.library.Library("shop", "DEF")
    library.define("sine(Tensor x) -> Tensor")
    library.impl("sine", Sine.apply, "CompositeImplicitAutograd")
"""


@pytest.mark.parametrize("entry", ["Sine", "Sine.apply", "torch.ops.shop.sine"])
def test_an_entry_goes_from_init_to_a_keep(shop, entry):
    shop.start_repository()
    shop.write("kernel.py", SINE)
    shop.write("spec.py", spec("randn(8192, requires_grad=True)", "x.sin()"))
    shop.json("init", "scale", "--entry", f"kernel.py:{entry}", "--spec", "spec.py")
    shop.commit()
    shop.propose()
    shop.write("kernel.py", SINE.replace("range(16)", "range(1)"))
    run = shop.json("bench", "scale", f"--budget={PATIENT_S}")
    assert (run["verdict"], run["cases"][0]["gate"]["gradients"]) == ("faster", ["args[0].grad"])
    shop.json("decide", "scale", "keep")
    assert "range(16)" not in shop.git("show", "HEAD:kernel.py")


def test_an_attribute_that_is_not_there_is_not_the_kernels_fault(project):
    run = check(project, LAYER, OF_A_MODULE, "Layer.absent")
    assert (fault_of(run), run.candidate_is_wrong) == (Fault.SETUP, False)
    assert "Layer.absent" in run.problem.message


def of_module(inputs, reference, arguments):
    extra = f"""
        reference = {reference}
        def make_module(device, kind): return kind({arguments}).to(device)
    """
    return spec(inputs, "None", extra)


INDICES = "torch.randint(50, (200,), device=device)"
HALF_THE_GRADIENT = """
    class run(nn.Embedding):
        def forward(self, indices):
            return ((self.weight + self.weight.detach()) / 2)[indices]
"""


def test_an_embedding_is_trained_though_no_input_can_require_a_gradient(shop, device):
    source = of_module(INDICES, "nn.Embedding", "50, 8")
    assert fault_of(compare(shop, HALF_THE_GRADIENT, source)) is Fault.GRADIENT
    run = compare(shop, "run = nn.Embedding", source, timed_pass=Pass.BOTH)
    assert (run.cases[0].gate.gradients, len(run.timed_cases)) == (("weight.grad",), 2)


def test_a_model_that_the_spec_has_built_itself_is_not_trained_on_indices(project):
    built = "torch.manual_seed(0)\n{} = {}(50, 8)"
    source = spec(INDICES, "None", built.format("reference", "nn.Embedding"))
    run = check(project, dedent(HALF_THE_GRADIENT) + built.format("run", "run"), source)
    assert (cautions_of(run), run.cases[0].gate.gradients) == ([], ())


def test_a_parameter_of_another_shape_is_not_compared(project, device):
    kernel = """
        class run(nn.Linear):
            def __init__(self, *sizes):
                super().__init__(*sizes)
                self.weight = nn.Parameter(self.weight.detach().T.contiguous())

            def forward(self, x):
                return x @ self.weight + self.bias
    """
    source = of_module("randn(16, 8, requires_grad=True)", "nn.Linear", "8, 4")
    run = check(project, kernel, source)
    assert (cautions_of(run), run.cases[0].gate.gradients) == ([], ("args[0].grad", "bias.grad"))
    assert "no parameter of that name and shape: weight.grad" in " ".join(run.notes)


def test_buffers_that_change_are_said_not_to_be_compared(project, device):
    source = of_module("randn(16, 8)", "nn.BatchNorm1d", "8")
    run = check(project, "run = nn.BatchNorm1d", source)
    assert "buffers were not compared: running_mean, running_var" in " ".join(run.notes)
    run = check(
        project,
        "run = nn.BatchNorm1d",
        source.replace("to(device)", "to(device).eval()") + "ALLOW_TRIVIAL = True",
    )
    assert (cautions_of(run), run.notes) == ([], ())
