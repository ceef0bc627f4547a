"""What a model is for, and rows with their labels and outputs, as every stage reads them."""
