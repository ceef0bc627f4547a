import pytest
from mlflow.utils.validation import _validate_metric_name

from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.names import NAME_TAG, current_names, metric_names
from mlgate.registry.runs import find_reports, save_report
from tests.registry.project import Project
from tests.registry.test_runs import report


def reconnect(registry):
    return Registry(registry.address, artifact_location=registry.artifact_location)


def reports_on(registry, model):
    return [found.run_id for found in find_reports(reconnect(registry), model=model, stage="data")]


@pytest.mark.parametrize("tagged", [True, False], ids=["today", "as released"])
def test_a_renamed_model_keeps_its_records_and_the_next_to_take_its_name_gets_none(project, tagged):
    registry = project.registry
    project.release()
    before = save_report(registry, report("churn"), Actor())
    if not tagged:
        registry.models.delete_registered_model_tag("churn", NAME_TAG)
    registry.models.rename_registered_model("churn", "attrition")

    after = save_report(reconnect(registry), report("attrition"), Actor())
    assert reports_on(registry, "attrition") == [after, before]
    assert current_names(reconnect(registry)) == {"churn": "attrition"}

    Project.start(reconnect(registry), "churn").release()
    other = save_report(reconnect(registry), report("churn"), Actor())
    assert (reports_on(registry, "attrition"), reports_on(registry, "churn")) == ([after, before], [other])
    names = current_names(reconnect(registry))
    assert (names.pop("churn"), list(names.values())) == ("attrition", ["churn"])


def test_records_that_the_first_release_made_after_a_rename_stay_in_sight(project):
    registry = project.registry
    project.release()
    stored = save_report(registry, report("attrition"), Actor())
    registry.models.delete_registered_model_tag("churn", NAME_TAG)
    registry.models.rename_registered_model("churn", "attrition")

    assert reports_on(registry, "attrition") == [stored]


def test_the_server_does_the_search_whatever_the_name(registry, monkeypatch):
    names = ["churn (EU)", "it's", 'a "b" c', "a\\", "100%", "年齢", "x' or 'a", "a AND b", "😀", "[a]", "a;--", "a\nb"]
    saved = {name: save_report(registry, report(name), Actor()) for name in names}
    sent, search = [], registry.tracking.search_runs

    def counting(*query, **options):
        sent.extend(found := search(*query, **options))
        return found

    monkeypatch.setattr(registry.tracking, "search_runs", counting)

    assert {name: find_reports(registry, model=name)[0].run_id for name in names} == saved
    assert len(sent) < len(names) + 3


def test_each_subject_has_a_metric_of_its_own_and_released_names_stay():
    released = {"tenure": "tenure", "total charges": "total_charges", "größe": "gr__e", "a_b": "a_b"}
    others = ["年齢", "収入", "a b", "a.b", "%", "#", "x" * 2700, "x" * 2701]
    names = metric_names(("drift", subject) for subject in [*released, *others])

    assert {subject: names["drift", subject].removeprefix("drift/") for subject in released} == released
    assert names["drift", "年齢"] == metric_names([("drift", "年齢")])["drift", "年齢"] == "drift/年齢"
    assert len(set(names.values())) == len(released) + len(others)
    for name in names.values():
        _validate_metric_name(name)
