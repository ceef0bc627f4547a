"""A mail server on loopback, so that the alerts are really sent."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import Any

from aiosmtpd.controller import Controller

from mlgate.demo.ports import free_port


@dataclass
class Mailbox:
    port: int
    messages: list[EmailMessage] = field(default_factory=list)

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def take(self) -> list[EmailMessage]:
        taken, self.messages = self.messages, []
        return taken


@contextmanager
def open_mailbox(port: int | None = None) -> Iterator[Mailbox]:
    mailbox = Mailbox(port or free_port())
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost", ready_timeout=60)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
