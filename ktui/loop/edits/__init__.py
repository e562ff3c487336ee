"""Changing the user's files safely: the journal, and the patches of dropped edits."""
