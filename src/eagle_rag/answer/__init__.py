"""Turn a question into an answer with citations, or into none."""
