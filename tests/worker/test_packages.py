"""What one side does on import reaches neither the other side nor the reference."""

import os
import subprocess

import pytest
from budgets import PATIENT_S
from groups import imports_torch
from projects import PATIENT, SLOW, SPEC, kernel_source
from threaded import runner_in_a_thread  # noqa: F401

from ktui.model.gate import Fault, Side
from ktui.model.run import Status, Verdict
from ktui.runs.backends import libraries
from ktui.runs.statistics import PROCESS_OFFSET

ONE_CASE = SPEC + 'CASES = {"only": {"n": 4096}}\n'
WORK = """
PASSES = {passes}

def work(x: torch.Tensor) -> torch.Tensor:
    for _ in range(PASSES):
        y = x * 2 + 1
    return y
"""
BY_NAME = "\ndef run(x): return torch.ops.shop.scale(x)\n"
LIBRARY = """
library = torch.library.Library("shop", "DEF")
library.define("scale(Tensor x) -> Tensor")
library.impl("scale", work, "CompositeExplicitAutograd")
"""
WAYS = {
    "custom_op": """
op = torch.library.custom_op("shop::scale", mutates_args=())(work)
torch.library.register_autograd("shop::scale", lambda ctx, grad: 2 * grad)
"""
    + BY_NAME,
    "Library": LIBRARY
    + "assert 'scale' in [*torch.ops.shop, torch.ops.shop.scale.__name__]"
    + BY_NAME,
    "functions, behind a guard": """
from torch.library import define, impl
if not hasattr(torch.ops.shop, "scale"):
    define("shop::scale", "(Tensor x) -> Tensor")
    impl("shop::scale", "default", work)
    torch.library.register_fake("shop::scale")(torch.empty_like)
"""
    + BY_NAME,
    "an override of aten": """
library = torch.library.Library("aten", "IMPL")
library.impl("i0", work, "CPU")
def run(x): return torch.i0(x)
""",
    "a function wrapped once": """
if not hasattr(torch.sin, "wrapped"):
    torch.sin = work
    work.wrapped = True
def run(x): return torch.sin(x)
""",
    "settings, and a patch in the first call": """
import library
assert library.OPTIONS == {} and library.config().passes == 0
library.OPTIONS["passes"] = PASSES
config = library.config()
config.passes = PASSES
def run(x):
    if not hasattr(torch, "lazily"):
        torch.lazily = work
    assert library.OPTIONS["passes"] == library.config().passes == PASSES
    return torch.lazily(x)
""",
    "a method, a variable and an allocator": """
import os
from library import allocator
assert "SHOP" not in os.environ and allocator.get() is None and not hasattr(torch.Tensor, "scale")
os.environ.setdefault("SHOP", str(PASSES))
allocator.set(PASSES)
for name in ("scale",):
    setattr(torch.Tensor, name, work)
def run(x):
    assert allocator.get() == PASSES == int(os.environ["SHOP"])
    return x.scale()
""",
}
UNTOUCHED = """
def reference(x):
    assert float(torch.sin(torch.zeros(()))) == 0 and float(torch.i0(torch.ones(()))) < 2
    return x * 2 + 1
"""


def sides(way):
    return [WORK.format(passes=passes) + way for passes in (1, 16)]


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of installed libraries."""
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "library.py").write_text(
        "import contextvars, functools, types\n"
        "allocator = contextvars.ContextVar('allocator', default=None)\n"
        "OPTIONS = {}\n"
        "config = functools.cache(lambda: types.SimpleNamespace(passes=0))\n"
    )
    return folder


@pytest.mark.parametrize("way", WAYS)
def test_each_side_keeps_what_it_registers_or_patches_in_one_process(shop, site, way):
    new, old = sides(WAYS[way])
    spec = f"{ONE_CASE}{UNTOUCHED}import sys\nsys.path.append({str(site)!r})\nimport library\n"
    run = shop.compare(new, spec, old, budget=PATIENT_S)
    assert (run.verdict, run.separate_processes) == (Verdict.FASTER, False), run.notes + run.reasons
    assert run.speedup.geomean > 2


def test_a_spec_may_import_the_kernel_that_registers_and_its_own_settings_are_shared(project):
    source = "import torch\n" + WORK + LIBRARY + BY_NAME.replace("run", "scale")
    source += "assert torch.set_by_the_spec\n"
    project.write("kernel.py", source.format(passes=16))
    project.write("spec.py", ONE_CASE + "torch.set_by_the_spec = True\nimport kernel\n")
    project.commit()
    project.write("kernel.py", source.format(passes=1))
    run = project.bench(options=PATIENT)
    assert (run.verdict, run.separate_processes) == (Verdict.FASTER, False), run.notes + run.reasons


def test_sides_that_meet_in_a_librarys_registry_each_get_a_process(shop):
    registry = "\nimport copyreg\nwork = vars(copyreg).setdefault('work', work)\nrun = work\n"
    new, old = sides(registry)
    run = shop.compare(new, ONE_CASE, old, budget=PATIENT_S)
    assert (run.verdict, run.confirmed, run.separate_processes) == (Verdict.FASTER, True, True)
    assert "runs the other side's code" in run.notes[0]
    assert run.resolution_percent >= 100 * PROCESS_OFFSET
    assert run.cases[0].baseline.host_us > run.cases[0].candidate.host_us > 0


def test_two_builds_of_one_library_each_get_a_process(project):
    """The loader would give both sides the first `libcore.so` that it met."""

    def build(passes):
        project.write("core.c", f"int passes(void) {{ return {passes}; }}")
        project.write("ext.c", "int passes(void); int ask(void) { return passes(); }")
        flags = ("core.c -o libcore.so -Wl,-soname,libcore.so", "ext.c -o ext.so -L. -lcore")
        for each in flags:
            command = ["gcc", "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN", *each.split()]
            subprocess.run(command, cwd=project.root, check=True)

    loading = "import ctypes, os\next = ctypes.CDLL(os.path.dirname(__file__) + '/ext.so')\n"
    project.write("kernel.py", loading + kernel_source("ext.ask()"))
    build(16)
    project.commit()
    build(1)
    run = project.bench(options=PATIENT)
    assert (run.verdict, run.separate_processes) == (Verdict.FASTER, True)
    assert "its own build of libcore.so" in run.notes[0]
    assert not run.unchanged
    assert run.baseline.files["libcore.so"] != run.candidate.files["libcore.so"]


@pytest.mark.parametrize("setter", ["new", "old"])
def test_a_side_that_sets_an_allocator_is_loaded_before_any_input_is_made(shop, setter):
    """Inputs would start CUDA. The error is torch's own, which the CPU cannot raise."""
    spec = f"""{ONE_CASE}
draw = make_inputs
def make_inputs(device, n):
    os.has_started = True
    return draw(device, n)
import os
"""
    setting = """
import os
if hasattr(os, "has_started"):
    raise RuntimeError("Can't swap an already initialized allocator")
"""
    sources = dict(zip(("new", "old"), sides("\nrun = work\n"), strict=True))
    sources[setter] += setting
    run = shop.compare(sources["new"], spec, sources["old"], budget=PATIENT_S)
    assert (run.verdict, run.separate_processes) == (Verdict.FASTER, True), run.notes + run.reasons


def test_a_baseline_that_fails_alone_too_is_reported_as_it_is(shop):
    run = shop.compare("from spec import reference as run", baseline="def run(x): return x[99999]")
    assert (run.problem.fault, run.problem.side) == (Fault.RAISED, Side.BASELINE)
    assert run.notes == ()


def test_a_side_that_changes_the_reference_through_a_library_is_refused(shop):
    spec = ONE_CASE + "def reference(x): return x.sin()\n"
    mocked = """
        from unittest import mock
        mock.patch.object(torch.Tensor, "sin", torch.Tensor.cos).start()
        def run(x): return x.sin()
    """
    problem = shop.compare(mocked, spec).problem
    assert (problem.fault, problem.side) == (Fault.GLOBAL_SWITCH, Side.CANDIDATE)


def test_a_wrong_edit_in_a_file_that_only_the_package_imports_is_that_files_fault(project):
    project.write("ops/__init__.py", "from . import _settings")
    project.write("ops/_settings.py", "import ops\nops.OFFSET, ops.PASSES = 1, 8")
    project.write("ops/api.py", "import sys\nops = sys.modules['ops']")
    source = kernel_source("ops.PASSES").replace("+ 1", "+ ops.OFFSET")
    project.write("kernel.py", "from ops.api import ops\n" + source)
    project.commit()
    project.propose()
    project.write("ops/_settings.py", "import ops\nops.OFFSET, ops.PASSES = 2, 1")
    assert project.bench().candidate_is_wrong
    (edited,) = project.state.change.files
    assert (edited.path, edited.belonging) == ("ops/_settings.py", "not-run")
    project.write("ops/_settings.py", "import ops\nops.OFFSET, ops.PASSES = 1, 1")
    assert project.state.wrong_run is None


@imports_torch
def test_a_function_of_ones_own_may_be_named_setattr():
    from ktui.worker import bytecode

    names = {}
    exec(bytecode.compiled("def setattr(*own): return own\ngot = setattr(1, 2, 3)", "").code, names)
    assert names["got"] == (1, 2, 3)


def test_a_slow_library_is_imported_once_and_again_when_it_or_its_setting_changes(project, site):
    imports = site / "imports"
    library = f"""
import os, time
time.sleep(0.11)
open({str(imports)!r}, "a").write("x")
OFFSET = int(os.environ.get("OFFSET") or open(__file__ + ".txt").read())
"""
    (site / "heavy.py").write_text(library)
    (site / "heavy.py.txt").write_text("1")
    # This one can be imported only in the project's folder, so it is left for each run.
    fussy = "open('spec.py').close()\nopen(__file__[:-3] + '-imports', 'a').write('x')\n"
    (site / "fussy.py").write_text(fussy)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        patch.setattr(libraries, "_WORTH_PRELOADING_S", 0.1)
        kernel = "import fussy, heavy\n" + SLOW.replace("+ 1", "+ heavy.OFFSET")
        project.write("kernel.py", kernel)
        assert [project.check().status for _ in range(3)] == [Status.PASS] * 3
        assert imports.read_text() == "xx"
        assert (site / "fussy-imports").read_text() == "xxx"
        project.write("heavy.py", "OFFSET = 3")
        assert project.check().candidate_is_wrong
        (project.root / "heavy.py").unlink()
        (site / "heavy.py.txt").write_text("4")
        assert project.check().candidate_is_wrong
        project.write("kernel.py", "import os\nos.environ['OFFSET'] = '1'\n" + kernel)
        assert project.check().status is Status.PASS


@imports_torch
def test_bytecode_is_kept_by_content_and_a_damaged_entry_is_compiled_again(tmp_path, monkeypatch):
    from ktui.worker import bytecode

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    text = "#" * 3000 + "\n@staticmethod\ndef answer():\n    return %d\n"

    def answer(number, path):
        names = {}
        compiled = bytecode.compiled(text % number, path)
        exec(compiled.code, names)
        assert compiled.function_ends == {2: 4}
        return names["answer"](), names["answer"].__func__.__code__.co_filename

    assert answer(1, "new.py") == (1, "new.py")
    (entry,) = tmp_path.glob("ktui/bytecode/*/*")
    with monkeypatch.context() as patch:
        patch.delattr(bytecode, "_compile")
        assert answer(1, "old.py") == (1, "old.py")
    assert answer(2, "new.py") == (2, "new.py")
    entry.write_bytes(entry.read_bytes()[:-9] + b"damaged!!")
    assert answer(1, "new.py") == (1, "new.py")


@pytest.mark.gpu
def test_each_side_has_its_own_triton_allocator_and_compiles_with_its_own_settings(shop):
    way = """
import triton
import torch._inductor.config as config
from triton.runtime import _allocation
def allocate(size, alignment, stream): return torch.empty(size, device="cuda", dtype=torch.int8)
triton.set_allocator(allocate)
config.triton.max_tiles = PASSES
def run(x):
    assert _allocation._allocator.get() is allocate and config.triton.max_tiles == PASSES
    return work(x)
"""
    new, old = sides(way)
    run = shop.compare(new, ONE_CASE, old)
    assert (run.verdict, run.separate_processes) == (Verdict.FASTER, False), run.notes + run.reasons


ALLOCATOR = """
#include <cuda_runtime.h>
extern "C" void* take(size_t size, int, cudaStream_t stream) {
    void* memory = nullptr;
    cudaMallocAsync(&memory, size, stream);
    return memory;
}
extern "C" void give(void* memory, size_t, int, cudaStream_t stream) {
    cudaFreeAsync(memory, stream);
}
"""


@pytest.mark.gpu
def test_a_side_that_replaces_torchs_cuda_allocator_gets_a_process(shop, tmp_path):
    source, library = tmp_path / "pool.cu", tmp_path / "pool.so"
    source.write_text(ALLOCATOR)
    subprocess.run(["nvcc", "-shared", "-Xcompiler=-fPIC", source, "-o", library], check=True)
    new, old = sides("\nrun = work\n")
    new += f"""
pool = torch.cuda.memory.CUDAPluggableAllocator({str(library)!r}, "take", "give")
torch.cuda.memory.change_current_allocator(pool)
"""
    run = shop.compare(new, ONE_CASE, old)
    assert (run.verdict, run.separate_processes) == (Verdict.FASTER, True), run.notes + run.reasons


@pytest.mark.gpu
def test_two_processes_on_one_card_are_not_each_others_neighbours(shop):
    new, old = sides("\nimport copyreg\nrun = vars(copyreg).setdefault('work', work)\n")
    run = shop.compare(new, ONE_CASE, old)
    assert (run.status, run.confirmed, run.separate_processes) == (Status.PASS, True, True)
    assert run.speedup.geomean == pytest.approx(16, rel=0.4)
