"""What MLflow raises, as one sentence of ours."""

from __future__ import annotations

from collections.abc import Callable

from mlgate.errors import MissingError, MlgateError, UnreachableError, UsageError

# The messages of network faults hold whole URLs and headers, so only the kind of fault is told.
_NETWORK_FAULTS = {
    "CERTIFICATE_VERIFY_FAILED": "its TLS certificate is not trusted",
    "SSLError": "the TLS handshake failed",
    "timed out": "it did not answer in time",
    "header value": "the token holds a line break",
    "refused": "the connection was refused",
    "resolve": "its host name is not known",
    "password authentication": "the database did not accept the password",
}


class DeniedError(UsageError):
    """The credentials are wrong, or lack a permission."""


class RejectedError(UsageError):
    """MLflow understood a call, and would not make it."""


def explain(error: Exception, *, server: str, missing: str | None, censor: Callable[[str], str]) -> MlgateError:
    from mlflow.exceptions import MlflowException, RestException

    from mlgate.registry.stores import ForeignAnswerError, may_succeed_later

    if isinstance(error, MlflowException) and not may_succeed_later(error):
        status, code = error.get_http_status_code(), error.error_code
        said = censor(str(error).removeprefix(f"{code}: ").split("\n")[0].split(" Response body")[0])[:300]
        if status in (401, 403):
            return DeniedError(f"{server} refused the credentials, or they lack a permission (HTTP {status}).")
        if code in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"):
            return MissingError(missing or f"{server} answered: {said}")
        return RejectedError(f"{server} answered: {said}")
    if isinstance(error, ImportError):
        return UsageError(f"{server} needs the Python package {error.name!r}, which is not installed.")
    if isinstance(error, ForeignAnswerError):
        return UnreachableError(f"{server} cannot be reached: the answer was {error}")
    if isinstance(error, RestException):
        # Its message may tell of the server's own connections, to its database or its files, and not of ours.
        return UnreachableError(f"{server} failed with HTTP {error.get_http_status_code()}; its log has the cause.")
    fault = next((told for sign, told in _NETWORK_FAULTS.items() if sign in str(error)), None)
    fault = fault or f"the call failed with {getattr(error, 'error_code', type(error).__name__)}"
    return UnreachableError(f"{server} cannot be reached: {fault}.")
