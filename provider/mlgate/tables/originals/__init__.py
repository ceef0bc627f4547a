"""The way back from a table's columns to the user's own, which are what a model must be given.

Checks read a column for what it means: `" north"` is north, and `01/15/2024` a day. A model was fitted on what pandas
held or read, down to the order of its categories. A table's `origin` knows the difference.
"""
