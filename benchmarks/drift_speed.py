"""The time and memory of `profile` and `monitor`, beside Evidently and NannyML.

python -m benchmarks.drift_speed peers [PYTHON_WITH_NANNYML | none]
python -m benchmarks.drift_speed scale | shapes

NannyML needs an environment of its own, with statsmodels. Each contender runs in a fresh process, timed after its
imports, and must name the one column that was shifted.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

POLICY = {"monitor": [{"check": "feature_drift"}]}


def table(rows, seed, *, shift=0.0, numbers=15, categories=5, levels=5):
    import polars as pl

    rng, names = np.random.default_rng(seed), pl.Series([f"level{index}" for index in range(levels)])
    columns = {f"x{index}": rng.normal(shift * (index == 0), 1, rows) for index in range(numbers)}
    return pl.DataFrame(
        columns | {f"c{index}": names.gather(rng.integers(levels, size=rows)) for index in range(categories)}
    )


def reading():
    import polars as pl

    def run(reference, window):
        pl.read_parquet(reference)
        pl.read_parquet(window)

    return run


def mlgate():
    import scipy.special  # noqa: F401  (imports are not timed)

    from mlgate.workflows.monitoring.monitor import monitor
    from mlgate.workflows.profile import profile

    def run(reference, window):
        report = monitor(window, POLICY, profile(reference, POLICY))
        return [finding.subject for finding in report.findings if finding.is_problem]

    return run


def evidently():
    import pandas as pd
    from evidently import Report
    from evidently.presets import DataDriftPreset

    def run(reference, window):
        snapshot = Report([DataDriftPreset()], include_tests=True).run(
            pd.read_parquet(window), pd.read_parquet(reference)
        )
        return [
            test["metric_config"]["params"].get("column")
            for test in snapshot.dict()["tests"]
            if test["status"] == "FAIL"
        ]

    return run


def nannyml():
    import nannyml
    import pandas as pd

    def run(reference, window):
        reference, window = pd.read_parquet(reference), pd.read_parquet(window)
        methods = {"continuous_methods": ["jensen_shannon"], "categorical_methods": ["jensen_shannon"]}
        calculator = nannyml.UnivariateDriftCalculator(list(reference), chunk_number=10, **methods).fit(reference)
        alerts = calculator.calculate(window).filter(period="analysis").to_df()
        return [name for name in reference if alerts[name, "jensen_shannon", "alert"].all()]

    return run


def contend(name, reference, window):
    run = globals()[name]()
    started = time.perf_counter()
    named = run(reference, window)
    seconds = time.perf_counter() - started
    # Unlike getrusage, this does not inherit the peak of the parent.
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(json.dumps({"seconds": seconds, "gigabytes": int(peak.split()[1]) / 1e6, "named": named}))


def measured(name, reference, window, python=sys.executable, repeats=1):
    command = [python, "-m", "benchmarks.drift_speed", "contend", name, str(reference), str(window)]
    quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}  # Both peers send usage data.
    runs = [json.loads(subprocess.check_output(command, env=quiet).splitlines()[-1]) for _ in range(repeats)]
    best = min(runs, key=lambda run: run["seconds"])
    print(f"{name}: {best['seconds']:.2f} s, {best['gigabytes']:.2f} GB, named {best['named']}", flush=True)
    assert best["named"] in (None, ["x0"])
    return best["seconds"]


def peers(folder, python_with_nannyml=None):
    files = folder / "reference.parquet", folder / "window.parquet"
    table(1_000_000, seed=1).write_parquet(files[0])
    table(1_000_000, seed=2, shift=0.3).write_parquet(files[1])
    read, ours = measured("reading", *files, repeats=3), measured("mlgate", *files, repeats=3)
    print(f"  {ours / read:.1f}x the time to read both files")
    if python_with_nannyml != "none":
        print(f"  mlgate is {measured('evidently', *files) / ours:.0f}x as fast")
    if python_with_nannyml not in (None, "none"):
        print(f"  mlgate is {measured('nannyml', *files, python_with_nannyml) / ours:.0f}x as fast")


def scale(folder):
    import polars as pl

    from mlgate.workflows.monitoring.monitor import monitor
    from mlgate.workflows.profile import profile

    table(1_000_000, seed=1).write_parquet(folder / "reference.parquet")
    pl.concat([table(1_000_000, seed=2, shift=0.3).lazy()] * 10).sink_parquet(folder / "window.parquet")
    print("A window of 10 million rows:")
    measured("mlgate", folder / "reference.parquet", folder / "window.parquet")

    reference, history, seconds = profile(table(5000, seed=1), POLICY), [], []
    for number in range(1005):
        window, started = table(500, seed=number + 2), time.perf_counter()
        history.append(monitor(window, POLICY, reference, history=history))
        seconds.append(time.perf_counter() - started)
    for number in (20, 1000):
        median, size = np.median(seconds[number - 5 : number + 5]), len(history[number].to_json())
        print(f"Window {number:,}, given all earlier reports: {median * 1000:.0f} ms, a report of {size:,} bytes")
    print(f"{sum(report.verdict != 'pass' for report in history)} of these {len(history):,} quiet windows alerted")


def shapes(folder):
    import polars as pl

    def prose(seed):
        rng, words = np.random.default_rng(seed), pl.Series([f"word{index}" for index in range(5000)])
        return pl.DataFrame({"text": words.gather(rng.zipf(1.3, 10_000_000) % 5000).reshape((-1, 100)).arr.join(" ")})

    def timed(rows):
        return rows.with_columns(at=(pl.int_range(pl.len()) * 31_536_000).cast(pl.Datetime("us")))

    from mlgate.workflows.monitoring.monitor import monitor
    from mlgate.workflows.profile import profile

    for name, make in {
        "500 rows.parquet": lambda seed: table(500, seed),
        "50,000 rows of 500 columns.parquet": lambda seed: table(50_000, seed, numbers=450, categories=50),
        "1,000,000 rows of 100,000 categories.parquet": lambda seed: table(1_000_000, seed, numbers=1, levels=100_000),
        "100,000 texts of 100 words.parquet": prose,
        "1,000,000 rows over a year.parquet": lambda seed: timed(table(1_000_000, seed)),
        "200,000 rows.csv": lambda seed: table(200_000, seed),
    }.items():
        files, kind = [folder / f"{seed} {name}" for seed in (1, 2)], name.rpartition(".")[2]
        for seed, file in enumerate(files):
            getattr(make(seed), f"write_{kind}")(file)
        policy, moments = POLICY | ({"time": "at"} if "year" in name else {}), [time.perf_counter()]
        getattr(pl, f"read_{kind}")(files[0])
        moments.append(time.perf_counter())
        reference = profile(files[0], policy)
        moments.append(time.perf_counter())
        verdict = monitor(files[1], policy, reference).verdict
        read, profiled, monitored = np.diff([*moments, time.perf_counter()])
        print(f"{name}: read {read:.2f} s, profile {profiled:.2f} s, monitor {monitored:.2f} s, {verdict}", flush=True)


if __name__ == "__main__":
    task, *arguments = sys.argv[1:] or ["peers"]
    if task == "contend":
        contend(*arguments)
    else:
        with tempfile.TemporaryDirectory() as folder:
            {"peers": peers, "scale": scale, "shapes": shapes}[task](Path(folder), *arguments)
