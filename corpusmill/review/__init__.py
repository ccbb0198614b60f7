"""Questions about finished builds: what changed between two, what became of a document, what a threshold would do."""
