from pathlib import Path

import pytest

import mlgate
from mlgate.errors import UnreachableError, UsageError
from mlgate.registry.models import download
from mlgate.workflows.promotion.card import card
from mlgate.workflows.promotion.copying import copy_version
from tests import churn
from tests.registry.project import Project
from tests.registry_fixtures import add_version, sqlite_registry

POLICY = mlgate.load_policy(churn.POLICY)


@pytest.fixture
def development(tmp_path):
    registry = sqlite_registry(tmp_path / "development")
    add_version(registry, "trials", churn.fair_model(), alias="best", tags={"threshold": "0.3"})
    return registry


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def around(monkeypatch, store, method, act):
    real = getattr(store, method)
    monkeypatch.setattr(store, method, lambda *given, **options: act(lambda: real(*given, **options), *given))


def test_a_copy_has_the_files_and_tags_but_not_the_verdict(registry, development, tmp_path):
    Project.start(development, "trials").under(alias="best").gate(1)
    (ours := tmp_path / "ours").mkdir(), (theirs := tmp_path / "theirs").mkdir()

    copied = copy_version(registry, POLICY, "trials@best", source=development)

    assert (copied.version, copied.changed, registry.model("churn").aliases) == (1, True, {})
    assert contents(download(registry, "models:/churn/1", ours)) == contents(
        download(development, "models:/trials/1", theirs)
    )
    assert registry.version("churn", 1).tags.keys() == {"threshold", "mlgate_copy"}
    evidence = card(registry, POLICY, 1)
    assert (evidence.verdict, evidence.origin.verdict) == ("incomplete", "pass")
    assert development.version("trials", 1).tags["mlgate_report"] in evidence.to_html()


def test_a_retry_finds_the_copy_of_a_try_that_died(registry, development, monkeypatch):
    def dying(create, *_):
        create()
        raise ConnectionError

    with monkeypatch.context() as patch:
        around(patch, registry.models, "create_model_version", dying)
        with pytest.raises(UnreachableError):
            copy_version(registry, POLICY, "trials/1", source=development)
    again = copy_version(registry, POLICY, "trials/1", source=development)

    assert (again.version, again.changed, registry.versions_above("churn", 0)) == (1, False, [1])


def test_two_copies_at_once_leave_one_version(registry, development, monkeypatch):
    def overtaken(create, *_):
        patch.undo()
        assert copy_version(registry, POLICY, "trials/1", source=development).changed
        return create()

    with monkeypatch.context() as patch:
        around(patch, registry.models, "create_model_version", overtaken)
        late = copy_version(registry, POLICY, "trials/1", source=development)

    assert (late.version, late.changed, registry.versions_above("churn", 0)) == (1, False, [1])


def test_files_that_are_damaged_on_the_way_leave_no_version(registry, development, monkeypatch):
    def damaging(create, _, source, *__):
        Path(source.removeprefix("file://"), "model.pkl").write_bytes(b"cut")
        return create()

    around(monkeypatch, registry.models, "create_model_version", damaging)

    with pytest.raises(UnreachableError, match="changed on their way"):
        copy_version(registry, POLICY, "trials/1", source=development)
    assert registry.versions_above("churn", 0) == []


def test_a_version_goes_to_another_model_of_the_same_registry(development):
    assert copy_version(development, POLICY, "trials/1").version == 1
    with pytest.raises(UsageError, match="is a version of churn already"):
        copy_version(development, POLICY, "churn/1")


@pytest.mark.parametrize(
    ("original", "told"), [("trials", "as NAME/VERSION"), ("trials/7", "no version 7"), ("trials/2", "no MLmodel")]
)
def test_what_cannot_be_copied_is_named_and_registers_nothing(registry, development, original, told):
    add_version(development, "trials")

    with pytest.raises(UsageError, match=told):
        copy_version(registry, POLICY, original, source=development)
    assert not registry.models.search_registered_models()
