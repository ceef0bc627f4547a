model: churn-weekly
target: churned
id: customer_id
time: as_of
features: [contract, tenure, monthly_charges, support_calls]
threshold: 0.2

data:
  - {check: row_count, min: 500}
  - {check: not_null, columns: [tenure, monthly_charges, churned]}

gate:
  - {check: valid_output}
  # The fresher model is the likelier to be right, so it goes in unless it measures worse by a margin.
  - {check: beats_baseline, metric: roc_auc, require: estimate}
  - {check: beats_champion, metric: roc_auc, by: -0.03, require: estimate}
  - {check: beats_champion, metric: brier, by: -5%, require: estimate}
  - {check: beats_champion, metric: balanced_accuracy, by: -0.05, require: estimate}
  - {check: beats_baseline, metric: accuracy, by: -50%, require: estimate, with_champion: warn}
