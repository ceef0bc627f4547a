"""Every built-in check, one to a file. A family's `__all__` is what makes a check known to policies."""

from mlgate.checks.behaviour import *
from mlgate.checks.data import *
from mlgate.checks.explanation import *
from mlgate.checks.fairness import *
from mlgate.checks.monitoring import *
from mlgate.checks.performance import *
from mlgate.checks.security import *
from mlgate.checks.serving import *
