"""Taking over a log that was kept before ktui: a preview, and then recording it."""

from ktui.dead_ends.importing import LogImport, preview, record

__all__ = ["LogImport", "preview", "record"]
