"""The figures of all a model's windows in three MLflow calls, where a search for a thousand runs takes seconds.

Each window's run has its own figures in tags. Now and then, monitoring gathers them all in one file, the digest, and a
reader then needs only the runs that were stored since. The digest is a copy: if it is lost, it is made again.
"""

from __future__ import annotations

import gzip
import logging
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from itertools import count, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zlib import compress, decompress
from zlib import error as ZlibError

from mlgate.errors import MlgateError
from mlgate.phrases import cut
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.names import metric_names
from mlgate.registry.runs import Files, downloaded, find_runs, store_files, stored_report, upload
from mlgate.report.history.figures import MAX_REASON, Figures, Window, from_mlflow, tone_of

log = logging.getLogger(__name__)

REFRESH_EVERY = 16
"""Windows."""
MAX_WINDOWS = 5_000
"""Of one model."""
_OVERLAP = 8
"""So many runs that the digest has are read too, in case clocks or searches put a newer one among them."""
_PAGE = 32
_FILE = "figures.json.gz"
_TAG_BYTES = 3_600
"""As text, that is under the 5,000 characters that every server allows a tag."""


class Read(NamedTuple):
    figures: Figures
    is_whole: bool
    """No window was left unread."""


def as_tags(figures: Figures) -> dict[str, str]:
    packed = compress(figures.model_dump_json().encode())
    pieces = enumerate(range(0, len(packed), _TAG_BYTES))
    return {f"figures.{place}": b64encode(packed[at : at + _TAG_BYTES]).decode() for place, at in pieces}


def read_figures(registry: Registry, model: str, *, most_runs: int, **tags: str) -> Read:
    """The digest's windows, and of the others the newest with these tags."""
    _, figures = _digest(registry, model)
    return Read(figures, _bring_up_to_date(registry, figures, {"model": model, **tags}, most_runs))


def refresh_digest(registry: Registry, model: str, actor: Actor) -> None:
    """Only the speed of the pages depends on it, so a failure is only logged."""
    try:
        _refresh(registry, model, actor)
    except MlgateError as fault:
        log.warning("The digest of the windows of %s was not brought up to date. %s", model, fault)


def _refresh(registry: Registry, model: str, actor: Actor) -> None:
    place, figures = _digest(registry, model)
    _bring_up_to_date(registry, figures, {"model": model}, MAX_WINDOWS)
    if len(figures.windows) < REFRESH_EVERY:
        return
    windows = sorted(figures.windows, key=lambda window: window.stored)[-MAX_WINDOWS:]
    used = {column.bins for window in windows for column in window.columns.values()}
    kept = Figures.model_construct(windows=windows, bins={key: figures.bins[key] for key in used if key})
    with TemporaryDirectory() as folder:
        Path(folder, _FILE).write_bytes(gzip.compress(kept.model_dump_json().encode(), compresslevel=3))
        if place:
            upload(registry, place, folder)
        else:
            store_files(registry, f"digest {model}", {"kind": "digest", "model": model}, actor, folder)


def _digest(registry: Registry, model: str) -> tuple[Files | None, Figures]:
    if (run := next(find_runs(registry, {"kind": "digest", "model": model}, page_size=1), None)) is None:
        return None, Figures()
    # Whatever is wrong with it, the runs have the same figures.
    with (
        suppress(MlgateError, OSError, EOFError, ValueError, ZlibError),
        downloaded(registry, Files.of(run), _FILE) as path,
    ):
        return Files.of(run), Figures.model_validate_json(gzip.decompress(path.read_bytes()))
    return Files.of(run), Figures()


def _bring_up_to_date(registry: Registry, figures: Figures, tags: Mapping[str, str], most_runs: int) -> bool:
    """Whether all that is new was read."""
    windows = {window.run_id: window for window in figures.windows}
    # A run ends anew each time that it is stored. Ordering by a metric would take ten times as long.
    order, page = ["attributes.end_time DESC"], _PAGE if windows else min(most_runs + 1, 1_000)
    runs = find_runs(registry, {"kind": "report", "stage": "monitor", **tags}, order_by=order, page_size=page)
    known, names = 0, dict[str, str]()
    for run in islice(runs, most_runs):
        if (old := windows.get(run.info.run_id)) is None or old.stored != run.info.end_time:
            windows[run.info.run_id] = _window(run, figures, names)
        elif (known := known + 1) == _OVERLAP:
            break
    figures.windows = list(windows.values())
    return known == _OVERLAP or next(runs, None) is None


def _window(run: Any, figures: Figures, names: dict[str, str]) -> Window:
    """Its bins are added to `figures`. `names` learns from later windows how to spell the first release's columns."""
    stored = stored_report(run)
    try:
        pieces = takewhile(bool, (stored.tags.get(f"figures.{place}", "") for place in count()))
        # Pieces that are left over from a longer version lie past the end, where they are not read.
        own = Figures.model_validate_json(decompress(b"".join(map(b64decode, pieces))))
        (window,) = own.windows
        figures.bins |= own.bins
        names |= {plain: str(name) for (name,), plain in metric_names((name,) for name in window.columns).items()}
    except (ValueError, ZlibError):
        values = stored.metrics
        tone, (metrics, columns) = tone_of(stored.verdict, values["problems"]), from_mlflow(values)
        columns = {names.get(name, name): column for name, column in columns.items()}
        position, rows, reason = values["window_position"], int(values["rows"]), cut(stored.reason, MAX_REASON)
        window = Window(stored.window or "", position, tone, rows, reason=reason, metrics=metrics, columns=columns)
    champion = stored.tags.get("champion", "")
    return window._replace(
        run_id=stored.run_id,
        timeline=stored.tags["timeline"],
        champion=int(champion) if champion.isdecimal() else None,
        dag_id=stored.actor.dag_id,
        stored=run.info.end_time,
    )
