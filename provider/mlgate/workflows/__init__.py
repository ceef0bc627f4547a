"""The only code that puts tables, models, checks and the registry together."""
