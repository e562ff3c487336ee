"""How soon the code screen opens on a large public kernel, and how it scrolls. Needs a GPU and ncu.

    pip download --no-deps fla-core==0.6.2 -d wheels
    python benchmarks/code_screen.py wheels FOLDER

The kernel is fla's attention. Times are from a key sent to tmux until its pane has changed. A key
on the home screen is timed in the same way, for comparison. A FOLDER that exists is used as it is.
"""

import argparse
import statistics
import time
import zipfile
from pathlib import Path

from scratch_project import app_in, commit, ktui

ENTRY = """\
from fla.ops.attn import parallel_attn


def run(q, k, v):
    return parallel_attn(q, k, v)
"""
SPEC = """\
import torch

CASES = {"long": {"length": 2048}, "short": {"length": 256}}
TOLERANCE = {"rtol": 0.03, "atol": 0.03}
DRAWS, LAYOUTS = ("normal",), ()


def make_inputs(device, length):
    return tuple(torch.randn(1, length, 16, 128, device=device).bfloat16() for _ in range(3))


def reference(q, k, v):
    heads_first = (each.transpose(1, 2) for each in (q, k, v))
    out = torch.nn.functional.scaled_dot_product_attention(*heads_first, is_causal=True)
    return out.transpose(1, 2).contiguous()
"""
KEYS = 60


def set_up(wheels, root):
    zipfile.ZipFile(next(wheels.glob("fla_core-*.whl"))).extractall(root)
    (root / "entry.py").write_text(ENTRY)
    (root / "spec.py").write_text(SPEC)
    commit(root)
    ktui(root, "init", "attention", "--entry", "entry.py:run", "--spec", "spec.py")
    print(ktui(root, "profile", "collect", "attention").get("reasons", ""), flush=True)


def key_times(app, keys):
    times_ms = []
    for key in keys:
        before, start = app.text, time.perf_counter()
        app.tmux("send-keys", key)
        app.wait(lambda text, before=before: text != before, patience_s=5)
        times_ms.append(1000 * (time.perf_counter() - start))
        time.sleep(0.1)
    return f"median {statistics.median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="a folder with fla-core's wheel")
    parser.add_argument("folder", type=Path, help="a folder for the project")
    arguments = parser.parse_args()
    root = arguments.folder.resolve()
    if not root.exists():
        set_up(arguments.wheels, root)
    code = ktui(root, "code", "attention")
    kernel = code["kernels"][0]
    print(code["case"], kernel["name"], kernel["counts"]["instructions"], "instructions")
    with app_in(root, "attention") as app:
        time.sleep(5)  # The app is asking for the device.
        print("home, between panes:", key_times(app, "21" * (KEYS // 2)))
        print(f"opening: {app.press('i', then='SASS of line'):.2f} s")
        print(app.text)
        print("down the source:", key_times(app, "j" * KEYS))
        app.press("a", then="All SASS")
        app.tmux("send-keys", "Tab", "Home")
        time.sleep(0.5)
        pages = min(KEYS, kernel["counts"]["instructions"] // 50)
        print("pages of all the SASS:", key_times(app, ["NPage"] * pages), flush=True)


if __name__ == "__main__":
    main()
