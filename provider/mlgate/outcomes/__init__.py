"""How labels follow from features and outputs, learnt from a sample of the reference's labelled rows."""
