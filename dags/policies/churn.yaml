extends: shared.yaml
model: churn
target: churned
features: [contract, tenure, monthly_charges, support_calls]
threshold: 0.2
time: as_of
labels: {overdue_after: 14d}

data:
  - {check: schema, columns: {tenure: int, monthly_charges: float, support_calls: int, contract: text}}
  - {check: row_count, min: 1000}
  - {check: unique, columns: [customer_id]}
  - {check: not_null, columns: [tenure, monthly_charges, churned]}
  - {check: range, column: monthly_charges, above: 0, max: 500}
  - {check: in_set, column: contract, values: [monthly, one year, two year]}
  - {check: share, column: churned, value: 1, min: 0.05, max: 0.3}

gate:
  - {check: direction, change: {kind: add, column: support_calls, amount: 1}, expect: never_down}
