"""Can this AI agent be trusted with decisions about money? The library behind the book."""
