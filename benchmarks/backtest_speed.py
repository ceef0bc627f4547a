"""How long a backtest takes, beside NannyML and beside reading the data.

MLGATE_TEST_DATA=FOLDER python -m benchmarks.backtest_speed peers PYTHON_WITH_NANNYML
python -m benchmarks.backtest_speed year [DAYS]

NannyML needs an environment of its own, with statsmodels. Each contender runs in a fresh process, and is timed after
its imports, from the files to the alerts. That includes learning the reference. The best of three runs counts.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from datetime import datetime, timedelta
from importlib import import_module
from pathlib import Path

STREAMS = {"electricity": ("1997-09-01", "1997-11-03", 7), "flights": ("2013-03-04", "2013-04-29", 1)}
"""Where the reference and production begin, and the days in a window."""
ROWS_A_DAY, SHIFTED_DAYS = 100_000, 3


def mlgate():
    from mlgate.checks import FAMILIES
    from mlgate.workflows.monitoring.backtest import backtest

    # NannyML imports all of itself at once, and mlgate each part when it is first needed.
    ours = [*(f"mlgate.checks.{family}" for family in FAMILIES), "mlgate.checks.monitoring.sighting"]
    for name in [*ours, "narwhals._polars.dataframe", "pyarrow.parquet", "scipy.special", "sklearn.ensemble"]:
        import_module(name)

    def run(folder, policy, days):
        result = backtest(folder / "history", policy, folder / "reference.parquet", every=f"{days}d")
        findings = [finding for report in result.reports for finding in report.findings]
        assert not any(finding.status == "error" for finding in findings)
        named = [subject for alert in result.alerts for subject in alert.subjects]
        return {"roc_auc": [each.value for each in findings if each.subject == "roc_auc"], "named": named}

    return run


def nannyml():
    import nannyml
    import pandas as pd

    warnings.simplefilter("ignore")

    def run(folder, policy, days):
        """What the starting policy watches, as far as NannyML has it. Balanced accuracy is recall and specificity."""
        reference, history = pd.read_parquet(folder / "reference.parquet"), pd.read_parquet(folder / "history")
        features = list(reference.columns.drop(["at", "y", "score", "prediction"]))
        numbers = list(reference[features].select_dtypes("number"))
        texts = [name for name in features if name not in numbers]
        cut = {"timestamp_column_name": "at", "chunk_period": "D" if days == 1 else "W"}
        outputs = {"y_true": "y", "y_pred": "prediction", "y_pred_proba": "score"}
        calculators = [
            nannyml.UnivariateDriftCalculator([*features, *list(outputs.values())[1:]], ["prediction"], **cut),
            nannyml.MissingValuesCalculator(features, **cut),
            nannyml.NumericalRangeCalculator(numbers, **cut),
            *([nannyml.UnseenValuesCalculator(texts, **cut)] if texts else []),
            nannyml.SummaryStatsRowCountCalculator(**cut),
            nannyml.PerformanceCalculator(
                ["roc_auc", "recall", "specificity"], problem_type="classification_binary", **outputs, **cut
            ),
        ]
        results = [each.fit(reference).calculate(history).filter(period="analysis").to_df() for each in calculators]
        return {"roc_auc": results[-1]["roc_auc", "value"].tolist()}

    return run


def reading():
    import polars as pl

    def run(folder, policy, days):
        """A file at a time, since the year is 5 GB."""
        return {"rows": sum(len(pl.read_parquet(file)) for file in folder.rglob("*.parquet"))}

    return run


def contend(name, folder, policy, days):
    run = globals()[name]()
    wall, cpu = time.perf_counter(), time.process_time()
    found = run(Path(folder), json.loads(policy), int(days))
    cost = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(json.dumps(found | cost | {"gigabytes": int(peak.split()[1]) / 1e6}))


def measured(name, folder, policy, days, python=sys.executable):
    command = [python, "-m", "benchmarks.backtest_speed", "contend", name, folder, json.dumps(policy), str(days)]
    quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}
    runs = [json.loads(subprocess.check_output(command, env=quiet).splitlines()[-1]) for _ in range(3)]
    return min(runs, key=lambda run: run["wall"])


def show(title, run, other=None):
    ratio = f"; {run['wall'] / other['wall']:.2f}x that time, {run['cpu'] / other['cpu']:.2f}x in CPU" if other else ""
    print(f"{title}: {run['wall']:.2f} s, {run['cpu']:.2f} s of CPU, {run['gigabytes']:.2f} GB{ratio}", flush=True)


def peers(folder, python_with_nannyml):
    import numpy as np
    import pandas as pd

    from benchmarks.streams import load

    for stream in load(*STREAMS):
        *starts, days = STREAMS[stream.name]
        (learnt, live), rows = map(pd.Timestamp, starts), stream.rows
        scores = stream.fit(rows[rows["at"] < learnt])(rows)
        rows = rows.assign(score=scores, prediction=(scores >= 0.5).astype(int))
        end = live + pd.Timedelta(days=min((rows["at"].max() - live).days // days, 185) * days)
        rows[rows["at"].between(learnt, live, "left")].to_parquet(folder / "reference.parquet", index=False)
        rows[rows["at"].between(live, end, "left")].to_parquet(folder / "history" / "all.parquet", index=False)

        whole = stream.policy()
        plain = whole | {"monitor": [check for check in whole["monitor"] if check["check"] != "concept_drift"]}
        theirs = measured("nannyml", folder, plain, days, python_with_nannyml)
        show(f"{stream.name}, {len(theirs['roc_auc'])} windows, NannyML", theirs)
        for title, policy in {"without concept_drift": plain, "the whole starting policy": whole}.items():
            show(f"  mlgate, {title}", ours := measured("mlgate", folder, policy, days), theirs)
            np.testing.assert_allclose(np.array(ours["roc_auc"], float), theirs["roc_auc"])


def year(folder, days=365):
    import polars as pl

    from benchmarks.drift_speed import table

    def day(number, rows=ROWS_A_DAY, shift=0.0):
        start = datetime(2025, 1, 1) + timedelta(days=number)
        times = start + pl.duration(microseconds=pl.int_range(rows) * (86_400 * 10**6 // rows))
        return table(rows, seed=number + 100, shift=shift).with_columns(at=times)

    pl.concat(day(number, 10_000) for number in range(-28, 0)).write_parquet(folder / "reference.parquet")
    for number in range(days := int(days)):
        rows = day(number, shift=0.3 * (number >= days - SHIFTED_DAYS))
        rows.write_parquet(folder / "history" / f"{number:04}.parquet")
    policy = {"time": "at", "monitor": [{"check": "feature_drift"}]}
    show(f"Reading {days} days of {ROWS_A_DAY:,} rows by 20", read := measured("reading", folder, policy, 1))
    show("  mlgate", ours := measured("mlgate", folder, policy, 1), read)
    assert ours["named"] == ["x0"]


if __name__ == "__main__":
    task, *arguments = sys.argv[1:] or ["year"]
    if task == "contend":
        contend(*arguments)
    else:
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "history").mkdir()
            {"peers": peers, "year": year}[task](Path(folder), *arguments)
