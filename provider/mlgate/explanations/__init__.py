"""Why a model decides as it does, in the user's own column names."""
