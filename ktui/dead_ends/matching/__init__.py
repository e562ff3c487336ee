"""Whether two sentences, in English or Chinese, are the same idea.

`index.py` runs these steps for an idea and the abandoned directions:

1. `lexicon.py` finds the catalogue's words, once `shorthand.py` and `spelling.py` have mended them.
2. `meaning.py` reads a sentence as techniques (`cues.py`, `descriptions.py`), their targets, and
   moves of their knobs (`knobs.py`). `clauses.py` tells what is done from why, and what goes away.
3. `terms.py` picks the directions that are worth comparing.
4. `comparing.py` measures the signals of each pair (`alignment.py`); `log_odds.py` weighs them.
"""
