"""Facts about a batch of rows."""

__all__: list[str] = []
