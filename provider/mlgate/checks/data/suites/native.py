"""Run one expectation in Great Expectations itself, on the rows in memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import narwhals as nw

from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.rules import nothing_to_check
from mlgate.checks.data.suites.matching import OF_REGEXES, with_matches
from mlgate.checks.data.suites.reading import PARAMETER, is_parameter
from mlgate.errors import CheckError
from mlgate.measurements import Measurement, Rule
from mlgate.phrases import counted, figure, listed, unknown
from mlgate.tables.table import ROW_NUMBER, Table
from mlgate.tables.values import adapt

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

MAX_FETCHED_CELLS = 5_000_000
"""What a worker can hold as a pandas frame, with the copies that Great Expectations makes."""
_COMPARED = {"min_value", "max_value", "value_set"}


class Native(DataCheck):
    """`check` is the expectation's type. Of the result only figures are kept, because the rest quotes rows."""

    options: dict[str, Any]
    parameters: dict[str, Any]
    as_times: bool = False

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        outcome = self._run(batch, "BASIC")
        result, subject = outcome.result, self.options.get("column")
        rows = result.get("element_count", batch.rows)
        if rows == result.get("missing_count", 0):
            raise nothing_to_check(rows, subject)
        broken, observed = result.get("unexpected_count"), result.get("observed_value")
        observed = observed.item() if hasattr(observed, "item") and not hasattr(observed, "__len__") else observed
        value = broken if broken is not None else observed if isinstance(observed, int | float) else None
        found = (
            ""
            if value is None
            else f", with {counted(broken, 'unexpected value') if broken is not None else figure(value)}"
        )
        message = f"{subject or 'The table'} {'meets' if outcome.success else 'does not meet'} {self.check}{found}."
        of_rows = broken if "element_count" in result else None
        yield Rule(subject, message, holds=bool(outcome.success), value=value, n=batch.rows, broken_rows=of_rows)

    def broken_rows(self, batch: Batch) -> Table:
        places = self._run(batch, "COMPLETE").result["unexpected_index_list"]
        numbers = batch.table.rows([ROW_NUMBER])[ROW_NUMBER].gather(places)
        return batch.table.filter(nw.col(ROW_NUMBER).is_in(numbers.to_list()))

    def _columns(self, batch: Batch) -> list[str]:
        """Only those that the expectation names, where it is plain that it reads no others."""
        named = [*self._named, *self.options.get("column_list", ())]
        if not self.check.startswith("expect_column_") or self.options.keys() & {"row_condition", "column_index"}:
            return [*batch.columns, *(name for name in dict.fromkeys(named) if name in batch.table.fields)]
        return named or batch.columns

    @property
    def _named(self) -> list[str]:
        return [self.options[key] for key in ("column", "column_A", "column_B") if key in self.options]

    def _options(self, table: Table) -> dict[str, Any]:
        """pandas holds a date as its midnight, which it does not compare with a bare date."""
        name = table.find(str(self.options.get("column")))
        if self.as_times:
            return self.options | {key: _as_times(self.options[key]) for key in self.options.keys() & _COMPARED}
        if name is None or table.kind(name) != "date":
            return self.options
        bounds = self.options.keys() & {"min_value", "max_value"}
        return self.options | {key: adapt(self.options[key], nw.Datetime()) or self.options[key] for key in bounds}

    def _rows(self, batch: Batch) -> pl.DataFrame:
        """All of them, because an expectation that held on a sample could still be broken."""
        table, columns = batch.table, self._columns(batch)
        if table.in_database and batch.rows > (most := MAX_FETCHED_CELLS // len(columns)):
            raise CheckError(
                f"{self.check} runs only in Great Expectations, for which at most {most:,} rows are fetched "
                f"from a database; there are {batch.rows:,}."
            )
        return table.local(columns).rows(columns)

    def _run(self, batch: Batch, detail: str) -> Any:
        import great_expectations as gx
        from great_expectations.exceptions import SuiteParameterError
        from great_expectations.expectations import registry

        known = registry.list_registered_expectation_implementations()
        if self.check not in known:
            raise CheckError(unknown("expectation", self.check, known))
        try:
            expectation = registry.get_expectation_impl(self.check)(**self._options(batch.table))
        except Exception as error:
            raise CheckError(f"Great Expectations {gx.__version__} refuses {self._refused(error)}.") from None

        rows = self._rows(batch).to_pandas()
        rows = rows.assign(**{name: self._times(rows[name]) for name in self._named if self.as_times})
        if self.check in OF_REGEXES and not any(map(is_parameter, self.options.values())):
            rows, expectation = with_matches(rows, expectation)
        # Only times in nanoseconds, as pandas used to store them all, are compared with a bound that is text.
        rows = rows.astype(dict.fromkeys(rows.select_dtypes("datetime"), "datetime64[ns]"))
        try:
            with _own_context() as context:
                asset = context.data_sources.add_pandas("mlgate").add_dataframe_asset("batch")
                whole = asset.add_batch_definition_whole_dataframe("batch").get_batch({"dataframe": rows})
                outcome = whole.validate(expectation, result_format=detail, expectation_parameters=self.parameters)
        except SuiteParameterError:
            wanted = listed(value[PARAMETER] for value in self.options.values() if is_parameter(value))
            raise CheckError(f"{self.check} needs a value for {wanted}; give it under `parameters`.") from None
        if not outcome.success and outcome.exception_info.get("raised_exception") is not False:
            types = listed(f"{name} holds {batch.table.kind(name)} values" for name in self._named)
            causes = [f"it may not suit the type: {types}" if types else "it may not suit the columns"]
            causes += ["pandas may not understand its row condition"] if "row_condition" in self.options else []
            raise CheckError(f"Great Expectations could not run {self.check}; {', or '.join(reversed(causes))}.")
        return outcome

    def _refused(self, error: Exception) -> str:
        """Pydantic says which options are at fault."""
        places = {each["loc"][0] for each in getattr(error, "errors", list)() if each["loc"]} - {"__root__"}
        return f"{listed(f'`{place}`' for place in sorted(places)) or 'the options'} of {self.check}"

    def _times(self, values: pd.Series[Any]) -> pd.Series[Any]:
        import pandas as pd

        times = pd.to_datetime(values, format="mixed", utc=True, errors="coerce").dt.tz_localize(None)
        if strays := int((times.isna() & values.notna()).sum()):
            raise CheckError(f"{values.name} is to be read as times, but spells none in {counted(strays, 'row')}.")
        return times


def _as_times(given: Any) -> Any:
    import pandas as pd

    if isinstance(given, list):
        return [_as_times(each) for each in given]
    return pd.to_datetime(given, utc=True).tz_localize(None).to_pydatetime() if isinstance(given, str) else given


@contextmanager
def _own_context() -> Iterator[Any]:
    """Great Expectations has one current context, and the caller's must stay the one that saves their work."""
    from great_expectations.data_context.data_context.context_factory import get_context, project_manager
    from great_expectations.data_context.types import base
    from great_expectations.exceptions import DataContextRequiredError

    try:
        callers = project_manager.get_current_project()
    except DataContextRequiredError:
        callers = None
    settings = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    try:
        yield get_context(settings, mode="ephemeral")
    finally:
        project_manager.set_project(callers)
