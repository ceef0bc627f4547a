"""Every chart on every page. A `Plot` has two axes, and `Rows` has named rows along one. `charts.draw` draws either.

Marks are SVG that stretches, while words are HTML and colours are CSS, so one drawing serves a phone, a desk, a dark
screen and paper, and users' text passes through the templates' escaping. Matplotlib and Pygal lay out a picture of one
size, whose words shrink with it, and Vega and Plotly need script or a large renderer in Airflow's API server.
"""

from mlgate.report.drawing.axes import Axis, Scale
from mlgate.report.drawing.plot import Area, Band, Box, Boxes, Dots, Event, Lane, Level, Line, Plot
from mlgate.report.drawing.rows import Mark, Row, Rows

__all__ = [
    "Area",
    "Axis",
    "Band",
    "Box",
    "Boxes",
    "Dots",
    "Event",
    "Lane",
    "Level",
    "Line",
    "Mark",
    "Plot",
    "Row",
    "Rows",
    "Scale",
]
