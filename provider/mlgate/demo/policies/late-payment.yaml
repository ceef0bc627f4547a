model: late-payment
target: paid_late
id: customer_id
time: as_of
features: [pays_by, missed_before, monthly_charges, tenure, contract, data_gb, support_calls]
threshold: 0.3

gate:
  - {check: beats_baseline, metric: roc_auc}
  - {check: beats_champion, metric: roc_auc}
rollout:
  - {check: beats_champion, metric: roc_auc}
monitor:
  - {check: volume, severity: warn}
  - {check: feature_drift, severity: warn}
  - {check: performance, metric: roc_auc, max_drop: 0.05}
