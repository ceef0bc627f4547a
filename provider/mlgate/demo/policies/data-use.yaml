model: data-use
task: regression
target: data_gb
time: as_of
features: [monthly_charges, tenure, contract]

gate:
  - {check: beats_baseline, metric: mae}
  - {check: beats_champion, metric: mae, by: -5%, require: estimate}
rollout:
  - {check: beats_champion, metric: mae}
monitor:
  - {check: feature_drift, severity: warn}
  - {check: performance, metric: mae, max_drop: 10%}
