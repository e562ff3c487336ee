"""Users' text in Markdown: it stays text, on one line, and reads back as it was typed.

Only what could start markup is escaped, so `smem[tid]` and `BLOCK_M` stay readable in the file.
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ktui.model.text import printable

if TYPE_CHECKING:
    from markdown_it.token import Token

_EMPHASIS_TAGS = ("em", "strong", "s")
_DEEPEST_EMPHASIS = 8
_MARKUP = re.compile(
    r"""
      [\\`*<~$|]
    | (?<![^\W_])_ | _(?![^\W_])    # an underscore inside a word is no emphasis
    | (?<=\])[(\[]                  # what would make brackets a link
    | &(?=\#?\w+;)                  # an entity
    | \#(?=\#{0,99}$)              # a heading's closing marks
    """,
    re.VERBOSE,
)
NOTHING = "<!---->"
"""Shows and reads as nothing. It breaks up text that no backslash can."""
_ESCAPED_SIGN = r"\\(?P<sign>[!-/:-@\[-`{-~])"
_LINE_BREAK = r"<br ?/?>"
_OWN_LINK = r"(?<!\\)\[(?P<link_text>[\w./-]+)\]\([\w./-]+\)"
_ESCAPED = re.compile(f"{NOTHING}|{_ESCAPED_SIGN}|{_LINE_BREAK}|{_OWN_LINK}")


@dataclass(frozen=True)
class Link:
    """A link that ktui writes, to one of its own files. It reads back as its text."""

    text: str
    target: str


def escape(value: str | Link) -> str:
    """The value as one line of Markdown that shows it as it is."""
    if isinstance(value, Link):
        return f"[{value.text}]({value.target})"
    return _MARKUP.sub(r"\\\g<0>", printable(value).strip()).replace("\n", "<br>")


def unescape(markdown: str) -> str:
    """The text that `escape` was given."""
    # Most of a long log has nothing escaped, and this is far quicker than the pattern.
    if "\\" not in markdown and "<" not in markdown and "](" not in markdown:
        return markdown
    return _ESCAPED.sub(_original, markdown)


def _original(escaped: re.Match[str]) -> str:
    if escaped[0] == NOTHING:
        return ""
    return escaped["sign"] or escaped["link_text"] or "\n"


def without_deep_emphasis(tokens: list["Token"]) -> list["Token"]:
    """Drop emphasis that is nested past any use, and keep its text.

    The parser limits every other kind of nesting. This one would overflow a walk of the tree.
    """
    kept = []
    for token in tokens:
        if token.children:
            token.children = without_deep_emphasis(token.children)
        if token.tag not in _EMPHASIS_TAGS or token.level < _DEEPEST_EMPHASIS:
            kept.append(token)
    return kept
