from mlgate.demo.customers import make_customers
from mlgate.policy import load_policy
from mlgate.registry.names import current_names
from mlgate.registry.timeline import newest_windows
from tests import churn
from tests.registry.project import open_problems
from tests.registry.test_names import reconnect
from tests.workflows.monitoring.production import Production, day
from tests.workflows.monitoring.test_recorded import OPENS, RESOLVES


def alerts_by_model(registry):
    names = current_names(registry)
    return {names[model]: len(problems) for model, problems in open_problems(registry).items()}


def test_a_renamed_model_keeps_its_alerts_and_its_history(production, registry, tmp_path):
    production.run(1, drifted=True)
    registry.models.rename_registered_model("churn", "attrition")
    production.registry, production.policy = reconnect(registry), load_policy(churn.POLICY, model="attrition")

    assert production.run(2, drifted=True, timeline="new") == [OPENS]
    assert Production(reconnect(registry), tmp_path).run(2) == []
    assert alerts_by_model(reconnect(registry)) == {"attrition": 2, "churn": 0}

    assert production.run(2) == [RESOLVES]
    assert production.heard[-1].key == production.heard[0].key
    assert len(newest_windows(reconnect(registry), "attrition", timeline="main")) == 2


def test_any_models_name_costs_as_much_as_a_plain_one(registry, tmp_path, monkeypatch):
    Production(registry, tmp_path, model="churn _EU_").run(1)
    fetched, search = [], registry.tracking.search_runs

    def counting(*query, **options):
        fetched.append(len(found := search(*query, **options)))
        return found

    def cost_of_a_first_window(model):
        production = Production(registry, tmp_path, model=model)
        fetched.clear()
        production.run(1)
        return [*fetched]

    monkeypatch.setattr(registry.tracking, "search_runs", counting)

    assert cost_of_a_first_window("churn") == cost_of_a_first_window("churn (EU)") != []


def test_columns_in_any_script_have_metrics_of_their_own(production):
    def rows(**options):
        return make_customers(1200, **options).rename(columns={"tenure": "年齢", "monthly_charges": "収入"})

    production.policy = load_policy(churn.POLICY | {"features": ["年齢", "収入"]})
    production.watch(rows(seed=1, newcomers=True), day(1), reference=rows(seed=2))

    [stored] = production.windows()
    assert stored.metrics["feature_drift/年齢"] > 0.2 > stored.metrics["feature_drift/収入"]


def test_a_check_with_a_very_long_name_alerts_and_can_be_corrected(registry, tmp_path):
    checks = [{"check": "feature_drift"}, {"check": "performance", "metric": "roc_auc", "max_drop": 0.2}]
    named = [check | {"name": check["check"].ljust(2700, "é")} for check in checks]
    production = Production(registry, tmp_path, monitor=named)
    rows = churn.logged(make_customers(1200, seed=9, newcomers=True))

    assert production.run(1, rows) == [OPENS]
    assert len(production.heard[0].title) < 200
    assert alerts_by_model(registry) == {"churn": 1}

    production.policy = load_policy(churn.POLICY | {"monitor": checks})
    assert production.run(2, rows) == [OPENS, RESOLVES]
