"""All that can be wrong with policies before any data is seen."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mlgate.errors import MlgateError, PolicyError
from mlgate.policy.catalogue import STAGES
from mlgate.policy.loading import load_policy, merged, policy_chain
from mlgate.policy.policy import Policy


def lint_policies(files: Sequence[Path]) -> dict[Path, Policy | MlgateError]:
    """Each file's policy, or its first mistake. A file that another of them extends need not stand on its own."""
    shared: set[Path] = set()
    for file in files:
        with suppress(MlgateError):
            shared.update(link.extends.resolve() for link in policy_chain(file) if link.extends)
    return {file: _lint(file, stands_alone=file.resolve() not in shared) for file in files}


def _lint(file: Path, *, stands_alone: bool) -> Policy | MlgateError:
    try:
        policy = load_policy(file) if stands_alone else merged(policy_chain(file))
        stages = [stage for stage in STAGES if getattr(policy, stage)]
        if stands_alone and not stages:
            raise PolicyError("The policy has no checks.")
        for stage in stages:
            policy.rules_hash(stage)  # Reads every file that the stage names.
            if stands_alone:
                policy.checks(stage)
    except MlgateError as mistake:
        return mistake
    return policy
