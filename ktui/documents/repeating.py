"""The commands that measure a document's figures again."""

from collections.abc import Iterator

from ktui.documents.dossier import Dossier
from ktui.documents.results import Results
from ktui.documents.wording import Words
from ktui.model import figures


def commands(dossier: Dossier, words: Words) -> str:
    """A shell script, with a remark on each line."""
    steps = {f"check {dossier.name}": "repeat-check"}
    results = dossier.results[0] if dossier.results else None
    bench = " ".join(["bench", dossier.name, *(_flags(results) if results else ())])
    first = results.main.first if results else None
    # Only a baseline's commit holds its source. A candidate's is where the working tree stood.
    start = first.run.baseline if first else None
    if first and start and start.commit and start == first.version:
        steps[f"{bench} --against={figures.commit(start.commit)}"] = "repeat-first"
    else:
        steps[bench] = "repeat-bench"
    if patched := next((e for e in dossier.dead_ends if e.id and dossier.change(e)), None):
        steps[f"apply {dossier.name} {patched.id}"] = "repeat-apply"
    if dossier.profile:
        steps[f"profile show {dossier.profile.id} --kernel {dossier.name}"] = "repeat-profile"
    width = max(map(len, steps))
    return "\n".join(f"ktui {step:{width}}  # {words.plain(key)}" for step, key in steps.items())


def _flags(results: Results) -> Iterator[str]:
    if any(row.case.tier for row in results.rows):
        yield "--full"
    given, place = results.main.last.run.command, results.environment
    settings = {"timer": place.timer, "cache": place.cache, "regime": place.regime}
    for name, setting in settings.items():
        if setting and f" --{name}=" in given:
            yield f"--{name}={setting.value}"
