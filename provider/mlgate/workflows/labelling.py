"""Labels that arrive after the rows that they belong to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from mlgate.errors import CheckError, DataError, PolicyError
from mlgate.measurements import Errored, Measurement, Rule, Skipped
from mlgate.options import spell_duration
from mlgate.phrases import counted, listed
from mlgate.predictions.predictions import has_targets, only_labelled
from mlgate.profiles.outputs import with_negatives
from mlgate.report import LabelSummary
from mlgate.roles import Roles
from mlgate.tables.keys import joined_by, spelled_differently
from mlgate.tables.table import Table


@dataclass(frozen=True)
class Arrival:
    """Where a window's labels stand."""

    table: Table
    """The window's rows, with such labels as there are."""
    obstacle: Measurement | None = None
    """What the checks that need labels say instead of measuring."""
    overdue: Rule | None = None
    summary: LabelSummary | None = None


def receive_labels(
    table: Table,
    labels: Table | None,
    roles: Roles,
    negative: object,
    end: datetime | None,
    now: datetime,
    after: Callable[[Callable[[Table], Table]], Table] | None = None,
) -> Arrival:
    """Join the labels by id, and say whether the window can be judged on them yet.

    `after` gives the table after a step, for a caller that takes the step for many windows at once.
    """
    rules = roles.labels
    if end is None and (rules.mature_after or rules.overdue_after):
        unknown_end = "Labels are due some time after the window's end. Give its start and end, or the policy a `time`."
        return Arrival(table, Errored(None, unknown_end))
    due = (end or now) + (rules.mature_after or timedelta())
    if rules.mature_after and now < due:
        return _waiting(table, f"The labels are not mature until {due:%Y-%m-%d %H:%M} UTC.", due)

    joined = table
    if labels is not None:
        join = partial(_join, labels=labels, roles=roles, negative=negative)
        joined = after(join) if after else join(table)
    count, due = _labelled(joined, roles), min(due, now)
    is_late = end is not None and rules.overdue_after is not None and now > end + rules.overdue_after
    # Where no label means no, a window may rightly match none, so what counts is that the source is alive.
    means_no = rules.missing == "negative"
    others = _labelled(labels, roles) if labels is not None and not count else 0
    unmatched = f"Among {counted(others, 'label')}, none has the {listed(roles.ids)} of a row in this window"
    if labels is not None and others and (how := spelled_differently(table, labels, roles.ids)):
        mismatch = Errored(None, f"{unmatched}, whose ids are not written like theirs: {how}.")
        return Arrival(table, mismatch, summary=LabelSummary(state="awaited", due=due))
    if not (count or (means_no and others)):
        message = f"{unmatched}, so its own are awaited." if others else "No labels have arrived for this window."
        waiting = _waiting(table, message, due, rules.overdue_after if is_late else None)
        # A judge's grades can be read without people's.
        return replace(waiting, obstacle=None) if roles.task == "graded" else waiting
    is_complete = count == table.row_count * max(len(roles.human_columns), 1)
    is_final = is_late or is_complete or (means_no and bool(rules.mature_after))
    summary = LabelSummary(state="final" if is_final else "partial", count=count, due=None if is_final else due)
    try:
        return Arrival(with_negatives(joined, roles, negative), summary=summary)
    except CheckError as error:
        return Arrival(table, Errored(None, str(error)))


def require_joinable(roles: Roles) -> None:
    if not (roles.id and roles.label_columns):
        what = "`human`" if roles.task == "graded" else "a `target`"
        raise PolicyError(f"Labels are joined by id, so the policy needs an `id` and {what}.")


def _join(table: Table, labels: Table, roles: Roles, negative: object) -> Table:
    require_joinable(roles)
    if not labels.schema:
        return table
    try:
        if roles.labels.missing == "negative" and negative is not None:
            # A no that was later put right must not cancel the yes.
            labels = labels.filter(~labels.is_in(roles.sole_target, [negative]))
        # People may have graded only some of the models that the policy has columns for.
        graded = [name for name in roles.human_columns.values() if labels.find(name)]
        return joined_by(roles.ids, table, labels, graded or roles.label_columns)
    except CheckError as error:
        raise DataError(f"The labels in {labels.source} cannot be joined to the window. {error}") from None


def _labelled(table: Table, roles: Roles) -> int:
    """People's grades count one by one, since those for one model may come before the other's."""
    if roles.task == "graded":
        graded = (table.having(name).row_count for name in roles.label_columns if table.find(name))
        return sum(graded) if roles.human else table.row_count
    return only_labelled(table, roles).row_count if has_targets(table, roles) else 0


def _waiting(table: Table, message: str, due: datetime, overdue_after: timedelta | None = None) -> Arrival:
    skipped = Skipped(None, message, details={"labels_due": due.isoformat()})
    if overdue_after is None:
        return Arrival(table, skipped, summary=LabelSummary(state="awaited", due=due))
    late = f"No labels have arrived for this window, more than {spell_duration(overdue_after)} after it ended."
    return Arrival(table, skipped, Rule(None, late, holds=False, value=0), LabelSummary(state="overdue", due=due))
