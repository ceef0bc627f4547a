"""Judge a candidate against the champion, and record the result."""
