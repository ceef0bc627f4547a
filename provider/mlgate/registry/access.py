"""How a connection proves who it is."""

from __future__ import annotations

from dataclasses import dataclass, field

from mlgate.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Access:
    """The credentials and TLS options of one connection. They are never put in the environment."""

    token: str | None = field(default=None, repr=False)
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    insecure_tls: bool = False
    server_cert_path: str | None = None
    client_cert_path: str | None = None

    def __post_init__(self) -> None:
        if self.insecure_tls and self.server_cert_path:
            raise UsageError("An MLflow connection cannot both name the server's certificate and ignore TLS.")
