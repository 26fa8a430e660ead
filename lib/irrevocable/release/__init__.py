"""Judge run folders of any benchmark before a release: the gate, and the report's templates."""
