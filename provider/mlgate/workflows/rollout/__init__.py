"""Judge a candidate beside the champion on live rows, window after window."""
