"""What a plain test sees of a kernel in this folder, without ktui: FILE:FUNCTION SPEC SAVED.

The first time, it saves the kernel's results, and the tightest tolerances at which
`torch.testing.assert_close` passes them with a margin of two. Later it holds a changed kernel to
those. It prints its findings as JSON. Every tuner takes its first config.
"""

import importlib
import json
import operator
import re
import runpy
import sys
from pathlib import Path

import torch
import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

DEFAULTS = {torch.bfloat16: (1.6e-2, 1e-5), torch.float32: (1.3e-6, 1e-5)}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
live_lines = {}


def take_first_configs():
    prune = Autotuner.prune_configs
    Autotuner.prune_configs = lambda tuner, keywords: prune(tuner, keywords)[:1]
    Autotuner._bench = lambda *_, **__: [0.0, 0.0, 0.0]


def in_this_folder(path):
    """Triton's cache keeps the path of the copy that was compiled first, so match its end."""
    parts = Path(path).parts[1:]
    endings = (Path(*parts[start:]) for start in range(len(parts)))
    return next((str(ending) for ending in endings if ending.exists()), None)


def note_live_lines():
    run = JITFunction.run

    def noting(*arguments, **keywords):
        kernel = run(*arguments, **keywords)
        for path, line in re.findall(r'loc\("([^"]+\.py)":(\d+)', kernel.asm["ttir"]):
            if file := in_this_folder(path):
                live_lines.setdefault(file, set()).add(int(line))
        return kernel

    JITFunction.run = noting


def results(function, spec, case):
    """The first output, then the gradients under a random upstream one."""
    torch.manual_seed(0)
    inputs = spec["make_inputs"](DEVICE, **case)
    returned = function(*inputs)
    output = returned[0] if isinstance(returned, tuple) else returned
    kept = output.detach().clone()
    output.backward(torch.randn(output.shape, device=DEVICE).to(output.dtype))
    return [kept, *(each.grad for each in inputs if getattr(each, "requires_grad", False))]


def is_close(got, want, atol):
    try:
        torch.testing.assert_close(got, want, rtol=DEFAULTS[want.dtype][0], atol=atol)
    except AssertionError:
        return False
    return True


def tightest(got, want):
    atols = (DEFAULTS[want.dtype][1] * 2**power for power in range(40))
    return 2 * next(atol for atol in atols if is_close(got, want, atol))


def main():
    entry, spec_file, saved = sys.argv[1:]
    file, _, name = entry.rpartition(":")
    sys.path.insert(0, str(Path.cwd()))
    take_first_configs()
    note_live_lines()
    module = importlib.import_module(file.removesuffix(".py").replace("/", "."))
    function, spec = operator.attrgetter(name)(module), runpy.run_path(spec_file)
    (even,), others = spec["CASES"].values(), spec["EDGE_CASES"].values()
    want = results(spec["reference"], spec, even)
    if not Path(saved).exists():
        got = [results(function, spec, case) for case in (even, *others)]
        torch.save((got, list(map(tightest, got[0], want))), saved)
        print(json.dumps({file: sorted(lines) for file, lines in live_lines.items()}))
        return
    before, atols = torch.load(saved)
    found = {"compiles": True, "refused": True, "changed": True}
    try:
        got = results(function, spec, even)
        found["refused"] = not all(map(is_close, got, want, atols))
        every = [got, *(results(function, spec, case) for case in others)]
        pairs = zip(every, before, strict=True)
        found["changed"] = not all(all(map(torch.equal, new, old)) for new, old in pairs)
    except triton.CompilationError:
        found["compiles"] = False
    except RuntimeError as error:
        found["compiles"] = "CUDA" in str(error)
    print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main()
