"""The "Model quality" page inside Airflow."""

MOUNT = "/mlgate"
