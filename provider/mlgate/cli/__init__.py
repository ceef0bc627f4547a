"""The mlgate command."""
