"""The "Model quality" page inside Airflow."""
