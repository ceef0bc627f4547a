"""One small table, as clean text and as the rows that it holds."""

from datetime import date

CLEAN = "id,fee,day\n007,1234.5,2024-01-31\n008,,2024-02-01\n009,-2.25,2024-02-02\n"
ROWS = [("007", 1234.5, date(2024, 1, 31)), ("008", None, date(2024, 2, 1)), ("009", -2.25, date(2024, 2, 2))]
NAMES = ["id", "fee", "day"]
