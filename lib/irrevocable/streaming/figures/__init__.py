"""The figures of the streaming chapters."""
