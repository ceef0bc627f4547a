"""How well the candidate predicts."""

__all__: list[str] = []
