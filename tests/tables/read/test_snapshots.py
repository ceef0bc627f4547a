import os
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from typer.testing import CliRunner

import mlgate
from mlgate.errors import DataError, UsageError
from mlgate.tables.sources import open_table
from mlgate.tables.stamps import stamp_of
from mlgate.workflows.windows import name_window, rows_in
from tests.tables import lakes

LATEST = [8, 9, 10]


@pytest.fixture(scope="module")
def delta(tmp_path_factory):
    lakes.delta(folder := str(tmp_path_factory.mktemp("delta") / "orders"))
    return folder


@pytest.fixture(scope="module")
def iceberg(tmp_path_factory):
    return lakes.iceberg(tmp_path_factory.mktemp("iceberg"))


def folder_of(table):
    return table.location().removeprefix("file://")


@pytest.fixture(params=["delta", "iceberg"])
def lake(request, delta, iceberg):
    """A table's folder, its first version and its last."""
    if request.param == "delta":
        return delta, 0, 5
    return folder_of(iceberg), iceberg.snapshots()[0].snapshot_id, iceberg.current_snapshot().snapshot_id


def ids(data, **options):
    return sorted(open_table(data, **options).rows(["id"])["id"])


def assert_same_rows(data, theirs):
    table = open_table(data)
    assert table.rows(table.schema).sort("id").to_dicts() == pl.DataFrame(theirs).sort("id").to_dicts()


def test_each_delta_version_has_the_rows_that_its_library_gives(delta):
    for version in range(6):
        assert_same_rows(f"{delta}#version={version}", DeltaTable(delta, version).scan())
        assert_same_rows(DeltaTable(delta, version), DeltaTable(delta, version).scan())


def test_each_iceberg_snapshot_has_the_rows_that_its_library_gives(iceberg):
    assert len(iceberg.snapshots()) >= 6
    for each in iceberg.snapshots():
        theirs = iceberg.scan(snapshot_id=each.snapshot_id).to_arrow()
        assert_same_rows(f"{folder_of(iceberg)}#version={each.snapshot_id}", theirs)
    for latest in (folder_of(iceberg), iceberg, iceberg.metadata_location):
        assert_same_rows(latest, iceberg.scan().to_arrow())


def test_an_iceberg_table_is_found_through_its_catalog(iceberg, monkeypatch):
    from pyiceberg import catalog

    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", iceberg.catalog.properties["uri"])
    monkeypatch.setattr(catalog, "_ENV_CONFIG", catalog.Config())

    assert ids("iceberg://lake/shop.orders") == LATEST
    assert ids(f"iceberg://lake/shop.orders#version={iceberg.snapshots()[0].snapshot_id}") == [1, 2, 3, 4]
    with pytest.raises(DataError, match="NoSuchTable"):
        open_table("iceberg://lake/shop.absent")


def test_the_report_names_the_snapshot_in_a_way_that_gives_its_rows_again(lake):
    folder, _, last = lake

    report = mlgate.validate(Path(folder), {"data": [{"check": "row_count", "min": 4}]})

    assert (report.verdict, report.data.rows, report.data.source) == ("fail", 3, f"{folder}#version={last}")
    assert ids(report.data.source) == LATEST


def test_the_command_takes_a_version(lake, tmp_path):
    from mlgate.cli import app

    folder, first, _ = lake
    (policy := tmp_path / "policy.yaml").write_text("data: [{check: row_count, min: 4}]")

    given = (folder, f"{folder}#version={first}")
    assert [CliRunner().invoke(app, ["validate", each, "--policy", str(policy)]).exit_code for each in given] == [1, 0]


def test_a_version_may_be_a_time(tmp_path, iceberg):
    lakes.delta(str(tmp_path))
    for version, commit in enumerate(sorted(tmp_path.glob("_delta_log/*.json"))):
        os.utime(commit, (datetime(2026, 3, 1 + version, tzinfo=UTC).timestamp(),) * 2)
    second = datetime.fromtimestamp(iceberg.snapshots()[1].timestamp_ms / 1000 + 0.0005, UTC)

    assert ids(f"{tmp_path}#version=2026-03-02T06:00Z") == [1, 2, 3, 4, 5, 6]
    assert ids(f"{folder_of(iceberg)}#version={second.isoformat()}") == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("version", "cause"), [("99", "no version 99"), ("2001-01-01", "as old as"), ("x", "as in")])
def test_a_version_that_is_not_there_is_refused(lake, version, cause):
    with pytest.raises(UsageError, match=cause):
        open_table(f"{lake[0]}#version={version}")


def test_plain_files_have_no_versions(tmp_path):
    pl.DataFrame({"id": [1]}).write_parquet(tmp_path / "a.parquet")

    with pytest.raises(UsageError, match="no versions"):
        open_table(f"{tmp_path}#version=1")


def test_the_latest_version_is_read_if_asked_for_whatever_is_named(delta, iceberg):
    first = iceberg.metadata.metadata_log[1].metadata_file
    for pinned in (f"{delta}#version=0", DeltaTable(delta, 0), first):
        assert (ids(pinned), ids(pinned, latest=True)) == ([1, 2, 3, 4], LATEST)


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_commit_during_a_run_does_not_change_its_rows(tmp_path, kind):
    theirs = lakes.delta(str(tmp_path)) if kind == "delta" else lakes.iceberg(tmp_path)
    table = open_table(theirs)

    theirs.delete("id = 9")

    assert sorted(table.rows(["id"])["id"]) == LATEST


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_window_reads_only_its_own_files_and_columns(tmp_path, kind):
    lakes.delta(str(tmp_path)) if kind == "delta" else (theirs := lakes.iceberg(tmp_path))
    for file in tmp_path.rglob("*.parquet"):
        if 10 in pl.read_parquet(file)["id"]:
            lakes.spoil_column(file, "tier")
        else:
            file.unlink()
    table = open_table(tmp_path if kind == "delta" else folder_of(theirs))

    window = rows_in(table, name_window(("2026-03-05T00:00Z", "2026-03-06T00:00Z")), "at")

    assert window.rows(["id"])["id"].to_list() == [10]
    for unreadable in (lambda: table.rows(["id"]), lambda: window.rows(["tier"])):
        with pytest.raises(mlgate.MlgateError):
            unreadable()


def test_delta_columns_that_are_stored_under_other_names_are_read(tmp_path):
    write_deltalake(tmp_path, lakes.day(1, [1, 2]), configuration={"delta.columnMapping.mode": "name"})

    assert "id" not in pl.read_parquet_schema(next(tmp_path.rglob("*.parquet")))
    assert_same_rows(tmp_path, lakes.day(1, [1, 2]))


@pytest.mark.parametrize("part", ["/**/*.parquet", "/..", "/shop=shop%200", "/data"])
def test_files_picked_out_of_a_table_are_refused(delta, iceberg, part):
    with pytest.raises(DataError, match="may hold deleted rows"):
        open_table(os.path.normpath((folder_of(iceberg) if part == "/data" else delta) + part))


def test_a_hudi_table_is_refused(tmp_path):
    (tmp_path / ".hoodie").mkdir()
    pl.DataFrame({"id": [1]}).write_parquet(tmp_path / "a.parquet")

    with pytest.raises(DataError, match="Hudi"):
        open_table(tmp_path)


def test_rival_iceberg_commits_are_not_guessed_between(iceberg, tmp_path):
    metadata = shutil.copytree(Path(folder_of(iceberg), "metadata"), tmp_path / "metadata")
    newest = max(metadata.glob("*.metadata.json"))
    shutil.copy(newest, newest.with_name(newest.name[:6] + "rival.metadata.json"))

    with pytest.raises(DataError, match="rival"):
        open_table(tmp_path)


def test_without_its_library_a_table_is_refused(lake, monkeypatch):
    for module in ("deltalake", "pyiceberg.table"):
        monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(UsageError, match=r"pip install .*\[(delta|iceberg)\]"):
        open_table(lake[0])


def test_a_monitor_reads_its_labels_at_the_latest_version(tmp_path):
    rows = pl.DataFrame({"id": range(400), "fee": [1.0, 2.0] * 200, "score": [0.1, 0.9] * 200, "left": [0, 1] * 200})
    write_deltalake(tmp_path, rows.drop("left"))
    write_deltalake(tmp_path, rows, mode="overwrite", schema_mode="overwrite")
    policy = {"id": "id", "target": "left", "score": "score"}
    policy["monitor"] = [{"check": "performance", "metric": "roc_auc"}]

    report = mlgate.monitor(f"{tmp_path}#version=0", policy, reference=rows, labels=f"{tmp_path}#version=0")

    assert (report.data.source, report.verdict) == (f"{tmp_path}#version=0", "pass")
    assert f"The Delta table was read as {tmp_path}#version=1." in report.notes


def test_a_stamp_follows_the_snapshot_and_not_the_files(tmp_path):
    delta, iceberg = lakes.delta(str(tmp_path / "delta")), lakes.iceberg(tmp_path)
    sources = [tmp_path / "delta", folder_of(iceberg), f"{tmp_path}/delta#version=1"]
    before = list(map(stamp_of, sources))
    assert list(map(stamp_of, sources)) == before

    # Neither writes a file of rows.
    delta.restore(1)
    iceberg.manage_snapshots().rollback_to_snapshot(iceberg.snapshots()[0].snapshot_id).commit()

    assert [stamp_of(source) == stamp for source, stamp in zip(sources, before, strict=True)] == [False, False, True]
