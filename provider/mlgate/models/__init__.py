"""Any local model as labels and scores."""
