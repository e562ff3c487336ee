"""A project whose runs and profiles are from an H100, for tests that have no GPU.

It has the kernels of benchmarks/planted, each with a profile. `triton-uncoalesced` also has a
benchmark of `edit`. To record it afresh, on a GPU with ncu:

    python benchmarks/hot_lines.py FOLDER && python tests/support/sampled.py FOLDER
"""

import re
import shutil
import sys
from pathlib import Path

from places import DATA, ROOT
from projects import Workshop

from ktui import api

RECORDED = DATA / "code" / "kernel-memory"
PLANTED = ROOT / "benchmarks/planted"
FAULTS = ("uncoalesced", "conflict", "spill", "division")
FILES = {"cuda": "faults.cu", "triton": "faults.py"}
EDITED = "triton-uncoalesced"
NARROW = "(x.numel() // 256,)](x, y, out, x.numel(), BLOCK=256, num_warps=8)"
WIDE = "(x.numel() // 1024,)](x, y, out, x.numel(), BLOCK=1024, num_warps=4)"


def unpack(root):
    """As it was before the edit. Its memory files are new, and hold no hypothesis."""
    shop = Workshop(root)
    shop.start_repository()
    shop.git("config", "user.name", "Test")
    shop.git("config", "user.email", "test@example.invalid")
    for file in FILES.values():
        shutil.copy(PLANTED / file, root)
    for fault in FAULTS:
        shop.write(
            f"{fault}_spec.py", f"{(PLANTED / 'specs.py').read_text()}\n\nreference = {fault}\n"
        )
        for language, file in FILES.items():
            shop.json(
                "init",
                f"{language}-{fault}",
                "--entry",
                f"{file}:{fault}",
                "--spec",
                f"{fault}_spec.py",
            )
    shutil.copytree(RECORDED, root / "kernel-memory", dirs_exist_ok=True)
    for folder in root.glob("kernel-memory/*/runs/code"):
        (folder / ".gitignore").write_text("/*\n!/cited/\n")
    shop.commit()
    return shop


def edit(shop):
    shop.write("faults.py", shop.read("faults.py").replace(NARROW, WIDE))


def _record(root):
    shop = Workshop(root)
    edit(shop)
    run = api.bench(api.open_project(root).kernel(EDITED))
    run.wait()
    shop.json("code", EDITED, "--diff")
    shutil.rmtree(RECORDED, ignore_errors=True)
    for pattern in (
        "runs/R*/run.json",
        "runs/R*/report.md",
        "runs/R*/code-change.json",
        "runs/code/**/*.gz",
        "profiles/*.json",
    ):
        for path in root.glob(f"kernel-memory/*/{pattern}"):
            content = path.read_bytes()
            if path.suffix == ".json":
                content = re.sub(rb'"(host|uuid)":"[^"]*"', rb'"\1":"\1"', content)
            target = RECORDED / path.relative_to(root / "kernel-memory")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)


if __name__ == "__main__":
    _record(Path(sys.argv[1]))
