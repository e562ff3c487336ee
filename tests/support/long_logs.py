"""Long histories, made by repeating the entries and runs of a stored project."""

import json
import random
import re

from stored_projects import unpack

from ktui.loop.setup import template
from ktui.memory.ledger import BLANK, Ledger

# The wording of the ideas is drawn from these, so that the techniques in them vary.
_WORDS = (
    "tile unroll vectorize loads shared memory block warps stages swizzle prefetch fuse split "
    "atomics cache"
)
KINDS = ("discards", "keeps", "voids")
COMMANDS = (
    ("docgen", "scale"),
    ("status",),
    ("brief", "scale"),
    ("table", "history", "scale"),
    ("study", "scale", "--export"),
)


def long_log(folder, size, kind):
    """Make a project with `size` decisions of a kind, each with a run and a bottleneck of its own.

    A discard has a patch and a condition, and retries the one before it. A void takes one back.
    """
    shop = unpack(folder)
    home, words = shop.kernel.folder, random.Random(1)
    is_kept = kind == "keeps"
    stored = next(home.glob("runs/R2-*/run.json" if is_kept else "runs/R4-*/run.json"))
    run, profile = json.loads(stored.read_text()), shop.state.profiles[0].id
    bottlenecks, decisions, directions = [], [], []
    for n in range(1, size + 1):
        title = f"{' '.join(words.sample(_WORDS.split(), 4))} {n}"
        run_id = f"R{n + 10}-abc"
        record = run | {"id": run_id, "hypothesis": f"H{n}-abc"}
        shop.write(home / "runs" / run_id / "run.json", json.dumps(record))
        bottlenecks.append(_entry(f"B{n}-abc", f"Limit {n}", State="resolved", Evidence=profile))
        outcome = "keep" if is_kept else "discard"
        shared = {"Outcome": outcome, "Reason": "As measured", "Run": run_id}
        cited = {"Hypothesis": f"H{n}-abc", "Bottleneck": f"B{n}-abc", "Evidence": run_id}
        cited |= {"Retries": f"A{n - 1}-abc"} if n % 2 == 0 and not is_kept else {}
        decisions.append(_entry(f"D{n}-abc", title, **shared, **cited))
        if not is_kept:
            condition = f"B{n}-abc resolved or keep after D{n}-abc"
            dropped = {"Decision": f"D{n}-abc", "Reconsider_if": "later", "Checked_by": condition}
            patch = next(home.glob("patches/D2-*")).relative_to(home)
            directions.append(_entry(f"A{n}-abc", title, **shared, **dropped, Patch=patch))
        if kind == "voids":
            decisions.append(_entry(f"D{size + n}-abc", title, Outcome="void", Voids=f"D{n}-abc"))
    log = template("memory.en.md")
    sections = {"Bottlenecks": bottlenecks, "Decision log": decisions, "directions": directions}
    for heading, entries in sections.items():
        end = re.search(rf"(?m)^## .*{heading}\n", log).end()
        log = log[:end] + "".join(entries) + log[end:]
    shop.kernel.memory_path.write_text(log)
    Ledger(shop.kernel.memory_path).path.write_text(BLANK)
    Ledger(shop.kernel.memory_path).record(shop.memory)
    return shop


def _entry(id, title, **fields):
    lines = "".join(f"- {name.replace('_', ' ')}: {value}\n" for name, value in fields.items())
    return f"\n### {id}: {title}\n\n{lines}"
