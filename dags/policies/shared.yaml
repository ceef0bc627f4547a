# What every customer model must meet.
id: customer_id

gate:
  - {check: valid_output}
  - {check: beats_baseline, metric: roc_auc, by: 0.15}
  - {check: beats_champion, metric: roc_auc}
  - {check: fairness, by: [gender], metric: selection_rate, min_ratio: 0.8}

monitor:
  - {check: feature_drift, severity: warn}
  - {check: concept_drift}
  - {check: performance, metric: roc_auc, max_drop: 0.05}
