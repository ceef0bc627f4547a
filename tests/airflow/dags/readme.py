"""The Airflow DAGs in the README, exactly as it shows them."""

from pathlib import Path

exec((Path(__file__).parents[3] / "README.md").read_text().split("```python\n")[1].split("```")[0])
