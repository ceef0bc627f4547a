"""Perturbations of a model's inputs."""
