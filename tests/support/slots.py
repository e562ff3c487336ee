"""Files made of slots, in which every edit writes a word that was never written before.

So a file's text alone says whose work it holds, with no help from git's history or from ktui.
A file's name is one more slot, which a rename writes.
"""

import re
from dataclasses import dataclass, field

SLOTS = 4
NAME = "name"
KERNELS = ("k", "j")
# Both kernels run `shared`. Their package imports `other`, which neither runs.
_CODE = {
    "k": "from ops import shared\n\n\ndef scale(x):\n    return shared.affine(x)  # k\n",
    "j": "from ops import shared\n\n\ndef scale(x):\n    return shared.affine(+x)  # j\n",
    "shared": "def affine(x):\n    return x * 2 + 1\n",
    "other": "def unused(x):\n    return x\n",
}
FILES = tuple(_CODE)
PACKAGE = "from . import other, shared\n"
_SLOT = re.compile(r"^# (\w+) slot (\d): (\w+)$", re.MULTILINE)
_CONFLICT = re.compile(r"^<{7} .*\n((?:.*\n)*?)={7}\n((?:.*\n)*?)>{7} .*\n", re.MULTILINE)


def first_path(file):
    return f"{file}.py" if file in KERNELS else f"ops/{file}.py"


def first_text(file):
    """The slots are far enough apart for git to merge edits to two of them."""
    slots = (
        f"# {file} slot {n}: first\n" + "".join(f"# {file} filler {n}.{m}\n" for m in range(4))
        for n in range(SLOTS)
    )
    return "".join(slots) + _CODE[file]


def words_in(texts):
    """The word in each slot, by file and slot, of these texts by their paths."""
    words = {}
    for path, text in texts.items():
        for file, slot, word in _SLOT.findall(text.decode()):
            words[file, int(slot)] = word
            words[file, NAME] = path
    return words


def with_word(text, file, slot, word):
    return re.sub(rf"(?m)^(# {file} slot {slot}: )\w+$", rf"\g<1>{word}", text)


def resolved(text, choose):
    """Resolve each conflict. `choose` is given the slot and its two words, and returns one."""

    def resolve(conflict):
        (file, slot, one), (_, _, other) = (
            _SLOT.search(side).groups() for side in conflict.groups()
        )
        return with_word(conflict[1], file, slot, choose((file, int(slot)), one, other))

    return _CONFLICT.sub(resolve, text)


@dataclass
class Ancestry:
    """Which word each word was written over. A word is named with its slot."""

    over: dict = field(default_factory=dict)

    def line(self, slot, word):
        """The word, the one that it replaced, and so on."""
        seen = []
        while word is not None and word not in seen:
            seen.append(word)
            word = self.over.get((slot, word))
        return seen

    def has_come_back(self, slot, word):
        """Whether the word has won a conflict against one that had replaced it."""
        return self.over.get((slot, self.line(slot, word)[-1])) == word

    def all_behind(self, words):
        """These words, and all that they were written over."""
        return {(slot, each) for slot, word in words.items() for each in self.line(slot, word)}
