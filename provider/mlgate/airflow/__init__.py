"""Operators, a sensor and a hook."""
