"""Check a batch against the data rules."""
