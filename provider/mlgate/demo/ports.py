"""Where a server may listen."""

from __future__ import annotations

import socket


def free_port(preferred: int = 0) -> int:
    """A port on loopback that nothing listens on: the preferred one, or else any."""
    try:
        probe = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])
