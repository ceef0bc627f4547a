"""Operators, a sensor, a trigger and a hook. Importing them loads no data or model library."""

from typing import TYPE_CHECKING

from mlgate.lazy import lazy_names

if TYPE_CHECKING:
    from mlgate.airflow.assets import alias_asset as alias_asset
    from mlgate.airflow.assets import champion_asset as champion_asset
    from mlgate.airflow.assets import drift_asset as drift_asset
    from mlgate.airflow.checking import FairnessCheckOperator as FairnessCheckOperator
    from mlgate.airflow.checking import MetamorphicCheckOperator as MetamorphicCheckOperator
    from mlgate.airflow.checking import ModelGateOperator as ModelGateOperator
    from mlgate.airflow.checking import ValidateDataOperator as ValidateDataOperator
    from mlgate.airflow.copying import CopyModelVersionOperator as CopyModelVersionOperator
    from mlgate.airflow.group import gate_and_promote as gate_and_promote
    from mlgate.airflow.group import rollout_and_promote as rollout_and_promote
    from mlgate.airflow.hook import MlflowHook as MlflowHook
    from mlgate.airflow.monitoring import DriftMonitorOperator as DriftMonitorOperator
    from mlgate.airflow.releasing import PromoteModelOperator as PromoteModelOperator
    from mlgate.airflow.releasing import RollbackModelOperator as RollbackModelOperator
    from mlgate.airflow.rollout import RolloutOperator as RolloutOperator
    from mlgate.airflow.versions import ModelVersionSensor as ModelVersionSensor
    from mlgate.airflow.versions import ModelVersionTrigger as ModelVersionTrigger
    from mlgate.airflow.versions import registered_versions as registered_versions
    from mlgate.airflow.versions import versions_asset as versions_asset

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "assets": ["alias_asset", "champion_asset", "drift_asset"],
        "checking": ["FairnessCheckOperator", "MetamorphicCheckOperator", "ModelGateOperator", "ValidateDataOperator"],
        "copying": ["CopyModelVersionOperator"],
        "group": ["gate_and_promote", "rollout_and_promote"],
        "hook": ["MlflowHook"],
        "monitoring": ["DriftMonitorOperator"],
        "releasing": ["PromoteModelOperator", "RollbackModelOperator"],
        "rollout": ["RolloutOperator"],
        "versions": ["ModelVersionSensor", "ModelVersionTrigger", "registered_versions", "versions_asset"],
    },
)
