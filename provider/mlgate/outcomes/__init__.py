"""A window beside the reference: its metric, what its inputs lead one to expect, and whether its labels agree."""
