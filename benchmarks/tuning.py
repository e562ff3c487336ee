"""`ktui tune` beside `triton.autotune`, on a GEMM, a norm and attention. Needs a GPU.

    pip download --no-deps fla-core==0.6.2 -d wheels
    python benchmarks/tuning.py wheels

ktui's time is that of the whole command, from an empty Triton cache, with a spare worker ready.
Triton's is that of the first call alone, in a process that has imported everything.
"""

import argparse
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from tuning_subjects import (
    ATTENTION,
    GEMM,
    NORM,
    Caches,
    in_plain_triton,
    ktui,
    project,
    start_spare,
)

SUBJECTS = {"gemm": GEMM, "norm": NORM, "attention": ATTENTION}
# A number that the kernel is given and never uses. Variants that differ in it are not merged.
UNUSED = {
    "a, b, out, m, n, k, BM:": "a, b, out, m, n, k, unused, BM:",
    "(a, b, out, m, n, k)\n": "(a, b, out, m, n, k, TAG)\n",
    "import triton.language as tl\n": "import triton.language as tl\n\nTAG = 100\n",
}
# Each planted variant leaves out some of the work, and so is the fastest. Today's are right.
PLANTS = {
    "gemm": ("tiled_gemm.py", "range(k // BK)", "range(k // BK - (BM == 64 and BK == 64) * 8)"),
    "attention": ("flash.py", "range(0, length, BN)", "range(0, length - (BN == 64) * 512, BN)"),
    "norm": (
        "fla/modules/norm/l2norm.py",
        "m_t = o_t < T\n    m_x",
        "m_t = o_t < T - (BT == 4) * (T // 2)\n    m_x",
    ),
}


def edit(path, replacements):
    text = path.read_text()
    for old, new in replacements.items():
        assert old in text, old
        text = text.replace(old, new)
    path.write_text(text)


def race(root, subject, *flags):
    result = ktui(root, "tune", subject.name, *(flags or subject.flags))
    assert result.get("verdict"), result.get("problem") or result
    return result


def place_of(subject, result):
    params = {name.rpartition(".")[2]: value for name, value in result["winner"]["params"].items()}
    return subject.configs.index({name: params[name] for name in subject.knobs})


def losses_text(losses):
    close = sum(loss < 0.01 for loss in losses)
    return f"under 1% in {close} of {len(losses)}, at worst {max(losses):.2%}"


def beside_autotune(root, subject, caches, races, tunings):
    start_spare(root, subject.name)
    cold = []
    for _ in range(min(3, races)):
        caches.empty()
        cold.append(race(root, subject))
    results = cold + [race(root, subject) for _ in range(races - len(cold))]
    ours = statistics.median(each["waited"] for each in cold)
    stages = ", ".join(f"{name} {spent:.1f}" for name, spent in cold[-1]["seconds"].items())
    print("  seconds:", *(f"{each['waited']:.1f}" for each in results))
    print(f"  cold: {ours:.1f} s ({stages})")
    print(f"  notes: {sorted({note for each in results for note in each['notes']})}")
    if not tunings:
        return
    plain = in_plain_triton(root, subject, subject.configs, tunings, cold=True)
    theirs, losses = plain["seconds"][0], plain["losses"]
    print(f"  triton.autotune: cold {theirs:.1f} s, warm {plain['seconds'][-1]:.1f} s")
    print(f"  ratio {ours / theirs:.2f}; the best config takes {plain['best_us']:.2f} us")
    print(f"  ktui's loss: {losses_text([losses[place_of(subject, each)] for each in results])}")
    print(f"  autotune's:  {losses_text([losses[place] for place in plain['picks']])}")


def planted(root, name, races):
    file, old, new = PLANTS[name]
    before = (root / file).read_text()
    edit(root / file, {old: new})
    subject = SUBJECTS[name]
    results = [race(root, subject) for _ in range(races)]
    statuses = Counter(each["status"] for each in results[-1]["variants"])
    is_planted = {"gemm": {"BM": 64, "BK": 64}, "attention": {"BN": 64}, "norm": {"BT": 4}}[name]
    winners = [subject.configs[place_of(subject, each)] for each in results]
    won = sum(is_planted.items() <= each.items() for each in winners)
    print(f"  a planted variant won {won} of {races} races; {dict(statuses)}")
    losses = in_plain_triton(root, subject, subject.configs)["losses"]
    fastest = subject.configs[losses.index(min(losses))]
    print(f"  the fastest config is a planted one: {is_planted.items() <= fastest.items()}")
    (root / file).write_text(before)


def equal(root, races):
    edit(root / "tiled_gemm.py", UNUSED)
    results = [race(root, GEMM, "--param=TAG=1001..1095+2") for _ in range(races)]
    speedups = [each["speedup"]["geomean"] for each in results]
    statuses = Counter(each["status"] for each in results[-1]["variants"])
    print(f"48 equal variants: {dict(Counter(each['verdict'] for each in results))}")
    print(f"  from {min(speedups):.4f}x to {max(speedups):.4f}x; {dict(statuses)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path)
    parser.add_argument("--only", nargs="*", default=[*SUBJECTS, "equal"])
    parser.add_argument("--races", type=int, default=20)
    parser.add_argument("--tunings", type=int, default=20, help="How often Triton tunes.")
    parser.add_argument("--planted", type=int, default=2, help="Races with planted variants.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        caches = Caches(scratch)
        for name in arguments.only:
            subject = SUBJECTS.get(name, GEMM)
            root = project(Path(scratch, name), f"{subject.name}.py:run", arguments.wheels)
            if name == "equal":
                equal(root, arguments.races)
                continue
            print(name)
            beside_autotune(root, subject, caches, arguments.races, arguments.tunings)
            if arguments.planted:
                planted(root, name, arguments.planted)


if __name__ == "__main__":
    main()
