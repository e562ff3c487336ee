"""The Markdown memory file: read whole, changed a few lines at a time.

Start with `store.py`, which opens the file. To read it, `outline.py` finds the sections,
`entries.py` their entries, and `parsing.py` what these say. `document.py` edits the text.
`merge.py` joins two versions, for git too (`driver.py`), and `ledger.py` notices changed decisions.
"""
