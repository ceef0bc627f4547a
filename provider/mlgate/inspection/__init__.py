"""The page on which a person edits a row, sees what the models make of it, and saves it as an example."""
