"""Whether the code screen opens on the line with a planted fault. Needs a GPU, ncu and tmux.

    python benchmarks/hot_lines.py FOLDER

For each fault in planted/, in CUDA and in Triton, it presses P and then i, and reads the line under
the cursor. It also gives the line that has the most of ncu's own samples.
"""

import argparse
import shutil
from pathlib import Path

from scratch_project import app_in, commit, ktui

PLANTED = Path(__file__).with_name("planted")
FAULTS = ("uncoalesced", "conflict", "spill", "division")
PROGRESS = "Reading counters with ncu large, launch 1 of 1"
ENDS = ("Findings", "INVALID")
LANGUAGES = {"cuda": "faults.cu", "triton": "faults.py"}


def set_up(root):
    shutil.copytree(PLANTED, root, ignore=shutil.ignore_patterns("specs.py", "__pycache__"))
    specs = (PLANTED / "specs.py").read_text()
    for fault in FAULTS:
        (root / f"{fault}_spec.py").write_text(f"{specs}\n\nreference = {fault}\n")
    commit(root)


def measure(root, language, fault):
    name, file = f"{language}-{fault}", LANGUAGES[language]
    ktui(root, "init", name, "--entry", f"{file}:{fault}", "--spec", f"{fault}_spec.py")
    with app_in(root, name) as app:
        app.tmux("send-keys", "P")
        app.wait(lambda text: any(each in text for each in (PROGRESS, *ENDS)), patience_s=90)
        showed_progress = PROGRESS in app.text
        app.wait(lambda text: any(each in text for each in ENDS), patience_s=60)
        if "Findings" not in app.text:
            print(f"{name}: no profile\n{app.text.strip()}", flush=True)
            return
        app.press("Escape", then="Current state")
        app.press("i", then="SASS of line", patience_s=20)
        under_cursor = next(row for row in app.text.splitlines() if row.startswith("│▸"))
    lines = ktui(root, "code", name)["kernels"][0]["lines"]
    source = (root / file).read_text().splitlines()
    most_sampled = max(lines, key=lambda line: line["sampled_share"])
    by_ncu = source[most_sampled["line"] - 1].endswith("planted")
    is_found = source[lines[0]["line"] - 1].endswith("planted")
    is_shown = f" {lines[0]['line']} " in under_cursor
    print(f"{name:20} planted is hottest: {is_found and is_shown}; by raw samples: {by_ncu}")
    print(f"    progress was shown: {showed_progress}")
    print("   ", " ".join(under_cursor.split("│")[1].split()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the project")
    parser.add_argument("--faults", nargs="+", default=FAULTS, choices=FAULTS)
    arguments = parser.parse_args()
    root = arguments.folder.resolve()
    set_up(root)
    for fault in arguments.faults:
        for language in LANGUAGES:
            measure(root, language, fault)


if __name__ == "__main__":
    main()
