"""The policy file, parsed into checks."""

from mlgate.policy.loading import PolicyLike, load_policy
from mlgate.policy.policy import Policy, Promotion

__all__ = ["Policy", "PolicyLike", "Promotion", "load_policy"]
