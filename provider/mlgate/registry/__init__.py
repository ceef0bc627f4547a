"""All that talks to MLflow's tracking server and model registry."""
