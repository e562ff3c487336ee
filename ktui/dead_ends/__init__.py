"""The dead-end warning: ideas that were dropped, and whether a new one repeats them.

Start with `recall.py`, which looks an idea up among the abandoned directions.

    matching/       whether two sentences are the same idea; start with index.py
    conditions.py   when a dropped direction is worth another try
    importing.py    taking dead ends over from a log that was kept before ktui
    logs/           reading such a log; start with log_file.py
"""
