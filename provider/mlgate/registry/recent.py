"""The reports that a window is judged with, copied into one file so that the next window need not fetch each.

The file lies beside the record of alerts. It is only a copy: what is missing from it, or out of date, is fetched.
"""

from __future__ import annotations

import gzip
import logging
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlgate.errors import MlgateError
from mlgate.registry.connection import Registry
from mlgate.registry.runs import Files, StoredReport, downloaded, upload
from mlgate.report import Report

log = logging.getLogger(__name__)

MIN_REPORTS = 3
"""With fewer, the copy would cost more calls than it saves."""
_FILE = "recent-reports.txt.gz"


def read_recent(registry: Registry, place: Files, wanted: Iterable[StoredReport]) -> dict[str, Report]:
    """By run, those of the wanted reports that the copy has in their latest form."""
    runs = {_edition(stored): stored.run_id for stored in wanted}
    with suppress(MlgateError, OSError, EOFError, ValueError, zlib.error), downloaded(registry, place, _FILE) as path:
        lines = (line.partition(b" ") for line in gzip.decompress(path.read_bytes()).splitlines())
        return {runs[edition]: Report.from_json(text) for edition, _, text in lines if edition in runs}
    return {}


def write_recent(registry: Registry, place: Files, reports: Iterable[tuple[StoredReport, Report]]) -> None:
    """Only speed depends on it, so a failure is only logged."""
    lines = b"\n".join(_edition(stored) + b" " + report.to_json().encode() for stored, report in reports)
    try:
        with TemporaryDirectory() as folder:
            Path(folder, _FILE).write_bytes(gzip.compress(lines, compresslevel=1))
            upload(registry, place, folder)
    except MlgateError as fault:
        log.warning("The copy of the recent reports was not brought up to date. %s", fault)


def _edition(stored: StoredReport) -> bytes:
    """It changes whenever the window is judged again, and only once the new report has been uploaded."""
    return f"{stored.run_id}/{stored.metrics.get('judged_at')}/{stored.metrics.get('labelled')}".encode()
