"""Any local model as labels and scores. DAG files import this, so it holds nothing heavy."""

from mlgate.models.scored import Scored

__all__ = ["Scored"]
