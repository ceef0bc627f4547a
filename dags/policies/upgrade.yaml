extends: shared.yaml
model: upgrade
target: upgraded
