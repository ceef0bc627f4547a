"""The reference, and a window, as counts and a bounded sample."""
