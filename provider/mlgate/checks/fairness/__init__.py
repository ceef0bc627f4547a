"""Whom the candidate serves worse."""

__all__: list[str] = []
