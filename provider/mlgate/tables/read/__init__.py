"""From files, in each format, to columns."""
