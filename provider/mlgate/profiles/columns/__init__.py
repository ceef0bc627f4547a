"""Each column as counts in bins, and how those vary with time and between clusters."""
