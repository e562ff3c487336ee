"""Reading optimisation logs that were kept before ktui. Plain data comes out (`entries.py`).

`log_file.py` opens a log and hands it to `markdown.py` or `delimited.py`. Both reduce an attempt
to labelled values, of which `fields.py` makes an entry. The words that ktui knows are in
`statuses.py` ("reverted"), `columns.py` ("Reason") and `filler.py` ("finally").
"""
