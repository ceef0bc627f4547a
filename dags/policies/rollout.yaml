# With this policy in the DAGs that gate, a version that passes must also prove itself on live rows.
extends: churn.yaml

rollout:
  - {check: beats_champion, metric: roc_auc}
  - {check: fairness, by: [gender], metric: selection_rate, min_ratio: 0.8}

promotion: {rollout_for: 30d, guard_for: 14d}
