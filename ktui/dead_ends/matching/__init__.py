"""Whether two sentences, in English or Chinese, are the same idea."""
