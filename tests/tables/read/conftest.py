import pytest

from mlgate.tables.options import ReadOptions
from mlgate.tables.read import delimited, json_lines, regular
from mlgate.tables.sources import open_table


@pytest.fixture
def read(tmp_path):
    def read(content, name="batch.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(tmp_path / name, ReadOptions(**options))

    return read


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_CHARACTERS", 2000)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 0)
    monkeypatch.setattr(regular, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(json_lines, "_BATCH_CHARACTERS", 2000)
