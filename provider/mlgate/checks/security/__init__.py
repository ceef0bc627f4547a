"""What an adversary could do with the model, and what it and its data give away."""

from mlgate.checks.security.adversarial import Adversarial
from mlgate.checks.security.attribute_inference import AttributeInference
from mlgate.checks.security.coverage import Coverage
from mlgate.checks.security.membership_inference import MembershipInference
from mlgate.checks.security.pii import Pii
from mlgate.checks.security.poisoning import Poisoning

__all__ = ["Adversarial", "AttributeInference", "Coverage", "MembershipInference", "Pii", "Poisoning"]
