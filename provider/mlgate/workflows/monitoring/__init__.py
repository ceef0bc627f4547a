"""Judge windows of production, record them, and keep their alerts."""
