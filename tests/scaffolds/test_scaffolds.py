"""`ktui new`: what it writes works, and it never harms what is there."""

import sys

import pytest
from driving import driving
from groups import imports_torch
from threaded import runner_in_a_thread  # noqa: F401

from ktui.cuda.toolkit import find_cutlass, find_nvcc
from ktui.errors import InputError, Refusal
from ktui.loop.measure import starting
from ktui.loop.measure.linting import lint_paths
from ktui.model.run import Status
from ktui.project.config import load_project
from ktui.runs.following import Follower
from ktui.scaffolds.catalogue import SCAFFOLDS
from ktui.scaffolds.creating import new_kernel
from ktui.source.lint.violations import Target

TRITON = [
    (kind, target.value) for kind in SCAFFOLDS if SCAFFOLDS[kind].is_triton for target in Target
]
NATIVE = [(kind, "cuda") for kind in SCAFFOLDS if not SCAFFOLDS[kind].is_triton]
EDGES = {"not-a-power-of-two", "smaller-than-a-block", "one-element", "extreme-values"}
GELU = SCAFFOLDS["gelu"]


@pytest.fixture
def repository(shop):
    shop.git("init", "--quiet")
    return shop


def checked(shop, kind, target, only_case=None):
    scaffold = SCAFFOLDS[kind]
    if not scaffold.is_triton and not find_nvcc():
        pytest.skip("no nvcc")
    if scaffold.toolkit == "CuTe" and not find_cutlass(sys.path):
        pytest.skip("no CUTLASS: install nvidia-cutlass, or set CUTLASS_PATH")
    kernel = new_kernel(shop.root, scaffold, target=Target(target))
    if only_case:
        small = f"CASES = {{'only': EDGE_CASES[{only_case!r}]}}\nTIERS = REPRESENTATIVE = None\n"
        shop.write(kernel.spec, shop.read(kernel.spec) + small)
    return Follower(starting.start_check(kernel)).wait()


def require_complete_pass(run):
    assert (run.status, run.problem, run.lint) == (Status.PASS, None, ())
    assert {case.name for case in run.cases if case.gate} > EDGES


@pytest.mark.gpu
@pytest.mark.parametrize(("kind", "target"), TRITON + NATIVE)
def test_every_scaffold_passes_its_gate_on_a_card(repository, kind, target):
    run = checked(repository, kind, target)
    require_complete_pass(run)
    assert run.environment.on_gpu


@pytest.mark.parametrize(("kind", "target"), TRITON)
def test_triton_scaffolds_are_lint_clean_and_pass_under_the_interpreter(repository, kind, target):
    # Both forms have one spec, so its timed cases are run once. The interpreter is slow.
    only_case = "one-element" if target == "ascend" else None
    require_complete_pass(checked(repository, kind, target, only_case))
    [report] = lint_paths(repository.root, [SCAFFOLDS[kind].function], None, large_tensors=True)
    assert (report.functions, report.findings, report.silenced) == (1, (), 0)


@pytest.mark.parametrize(("kind", "target"), NATIVE)
def test_cuda_scaffolds_compile_and_fit_their_specs(repository, kind, target):
    run = checked(repository, kind, target, only_case="smaller-than-a-block")
    assert "it compiles and fits the spec, but there is no GPU" in run.problem.message


@imports_torch
@pytest.mark.parametrize("kind", SCAFFOLDS)
def test_specs_have_edges_tiers_a_representative_and_true_byte_counts(repository, kind):
    spec = {}
    exec(repository.read(new_kernel(repository.root, SCAFFOLDS[kind]).spec), spec)
    assert set(spec["EDGE_CASES"]) == EDGES
    assert spec["TIERS"] and spec["REPRESENTATIVE"] in spec["CASES"]
    for case in spec["EDGE_CASES"].values():
        inputs = spec["make_inputs"]("cpu", **case)
        moved = sum(each.nbytes for each in (*inputs, spec["reference"](*inputs)))
        assert spec["bytes_moved"](**case) == moved
        assert (spec["flops"](**case) == 0) == (kind in ("transpose", "tiled-copy"))


def test_the_command_writes_and_commits_a_kernel_from_any_folder(project):
    assert [each["kind"] for each in project.json("new")["scaffolds"]] == list(SCAFFOLDS)
    root, before = project.root, project.read("ktui.toml")
    project.root = project.write("ops/notes.txt", "mine").parent
    options = ("--dir=my norm", "--target=ascend", "--lang=zh", "--commit")
    made = project.json("new", "layer-norm", "ln", *options)
    project.root = root
    assert (made["entry"], made["target"]) == ("ops/my norm/kernel.py:layer_norm", "ascend")
    assert project.git("status", "--short") == "?? ops/notes.txt"
    assert project.read("ktui.toml").startswith(before)
    memory = project.read(made["memory"])
    assert "布局：`x[rows, cols], weight[cols]" in memory and "目标硬件：Ascend NPU" in memory


def test_the_projects_target_is_the_default_where_there_is_such_a_form(project):
    project.configure('target = "ascend"')
    gelu, other = new_kernel(project.root, GELU), new_kernel(project.root, SCAFFOLDS["reduction"])
    assert (gelu.settings.target, other.settings.target) == ("ascend", "cuda")
    assert "for Ascend" in project.read(gelu.file)


def tree(root):
    paths = (each for each in root.rglob("*") if ".git" not in each.parts)
    return {each: each.is_file() and each.read_bytes() for each in paths}


@pytest.mark.parametrize(
    ("present", "options", "error", "cause"),
    [
        ("gelu/kernel.py", {}, Refusal, "kernel.py exists"),
        ("gelu/spec.py", {}, Refusal, "spec.py exists"),
        ("kernel-memory/gelu/memory.md", {}, Refusal, "kernel-memory/gelu exists"),
        ("gelu", {}, InputError, "Not a directory"),
        ("other", {"name": "scale"}, Refusal, "already has a kernel scale"),
        ("other", {"name": "../up"}, InputError, "cannot be a name"),
        ("other", {"into": "../away"}, InputError, "outside the repository"),
        ("kernel-memory", {"into": "a/b"}, InputError, "Not a directory"),
    ],
)
def test_a_refusal_changes_nothing(repository, present, options, error, cause):
    repository.write("ktui.toml", '[kernels.scale]\nentry = "k.py:f"\nspec = "s.py"\n')
    repository.write(present, "mine")
    before = tree(repository.root)
    with pytest.raises(error, match=cause):
        new_kernel(repository.root, GELU, **options)
    assert tree(repository.root) == before


def test_a_dangling_link_is_not_written_through(repository):
    (repository.root / "spec.py").symlink_to("elsewhere.py")
    with pytest.raises(Refusal, match="never overwritten"):
        new_kernel(repository.root, GELU, into=".")
    assert [each.name for each in tree(repository.root)] == ["spec.py"]


@pytest.mark.recorded
async def test_the_set_up_form_leads_to_the_scaffolds(repository):
    async with driving(repository.root, (80, 24)) as app:
        await app.sees("Start from a scaffold with ctrl+n")
        await app.opens("ScaffoldForm", "ctrl+n")
        await app.press("up", "enter", "tab", "right", "ctrl+s")
        await app.sees("Only the Triton scaffolds have an Ascend form, not tiled-copy")
        await app.opens("HomeScreen", "left", "ctrl+s")
        await app.sees("benchmark for evidence")
    assert load_project(repository.root).kernel("tiled_copy").file == "tiled_copy/kernel.cuh"
    assert repository.git("status", "--short") == ""
