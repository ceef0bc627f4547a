"""How the candidate responds when its inputs change."""

__all__: list[str] = []
