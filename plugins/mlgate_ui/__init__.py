"""The "Models" page inside Airflow."""

MOUNT = "/mlgate"
