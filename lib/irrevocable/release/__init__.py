"""Judge run folders of any benchmark before a release: the report and the gate."""
