"""The reference, and a window, as counts and a bounded sample."""

from mlgate.profiles.profile import Profile

__all__ = ["Profile"]
