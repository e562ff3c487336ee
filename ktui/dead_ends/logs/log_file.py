"""Reading a log, whichever form it has."""

import re
from pathlib import Path

from ktui.dead_ends.logs.decoding import read_text
from ktui.dead_ends.logs.delimited import read_delimited
from ktui.dead_ends.logs.entries import Found, Log, LogEntry, Skipped
from ktui.dead_ends.logs.markdown import read_markdown
from ktui.errors import InputError
from ktui.language import tr

_MARKDOWN = re.compile(r"^(?:#{1,6} |\s*[-*+•] \S|\d+\. |[ |:]*-{3,}[ :]*\|)", re.MULTILINE)
_FOREIGN = {".json", ".jsonl", ".yaml", ".yml", ".toml", ".xml", ".html", ".py", ".cu", ".ipynb"}


def read_log(path: Path) -> Log:
    """Raises InputError, with the cause, for a file in which no entry is understood."""
    text = read_text(path)
    if not text.strip():
        raise InputError(tr("{path} is empty.", path=path))
    if re.search(r"<!--\s*ktui memory, format", text[:2000]):
        raise InputError(tr("{path} is a ktui memory file, not a log to import.", path=path))
    if path.suffix.lower() in _FOREIGN or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        raise InputError(tr("{path} is not Markdown, TSV or CSV.", path=path))
    found = sorted(_read(path, text), key=lambda each: each.line)
    entries = tuple(each for each in found if isinstance(each, LogEntry))
    skipped = tuple(each for each in found if isinstance(each, Skipped))
    if not entries:
        message = tr(
            "{path} has no entry that says both what was tried and a status such as kept,"
            " reverted or shelved.",
            path=path,
        )
        causes = [f"{path.name}:{each.line}: {each.why}: {each.text[:80]}" for each in skipped[:3]]
        raise InputError("\n".join([message, *causes]))
    return Log(entries, skipped)


def _read(path: Path, text: str) -> list[Found]:
    suffix = path.suffix.lower()
    is_markdown = suffix in (".md", ".markdown") or _MARKDOWN.search(text)
    if is_markdown and suffix not in (".csv", ".tsv"):
        return read_markdown(text)
    found = read_delimited(path, text)
    if found is None and suffix in (".csv", ".tsv"):
        raise InputError(
            tr(
                '{path} has no header with columns such as "description" and "status".',
                path=path,
            )
        )
    return read_markdown(text) if found is None else found
