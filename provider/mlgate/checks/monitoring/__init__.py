"""What changed in production."""

__all__: list[str] = []
