"""Turn the notebooks and prose pages into the book."""
