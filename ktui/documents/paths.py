"""Where the documents lie in a project."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DocumentPaths:
    """The paths of the documents of the project at `root`, whether or not they are written."""

    root: Path

    def document(self, kernel: str) -> Path:
        """A kernel's document."""
        return self.root / "docs/kernel-opt" / f"{kernel}.md"

    def plot(self, kernel: str, kind: str) -> Path:
        """One of the plots in a kernel's document."""
        return self.root / "docs/kernel-opt" / f"{kernel}.{kind}.svg"

    def note(self, technique: str) -> Path:
        """A technique's note."""
        return self.root / "docs/kernel-notes" / f"{technique}.md"

    @property
    def index(self) -> Path:
        """The index of the notes, under the name that a code host shows with the folder."""
        return self.note("README")
