"""Charts as inline SVG. The stylesheet colours them, and the templates give their legends."""

from collections.abc import Sequence
from math import ceil
from typing import Any
from xml.etree.ElementTree import Element

from markupsafe import Markup

from app.core.evaluation import CalibrationBand, RocPoint
from app.core.training.results import Cutoff

Points = Sequence[tuple[float, float]]

_MAX_LABELS = 6
_STEPS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)


def roc(points: Sequence[RocPoint]) -> Markup:
    curve = [(point.false_positive_rate, point.true_positive_rate) for point in points]
    return _against_diagonal(curve, "Good loans turned away", "Bad loans turned away", dots=False)


def calibration(bands: Sequence[CalibrationBand]) -> Markup:
    curve = [(band.predicted_bad_rate, band.actual_bad_rate) for band in bands]
    return _against_diagonal(curve, "Predicted bad rate", "Actual bad rate", dots=True)


def strategy(cutoffs: Sequence[Cutoff]) -> Markup:
    ticks = _ticks(max(row.bad_rate for row in cutoffs))
    chart = _chart(
        "XY", ticks, "Bad rate among the approved", x_title="Applicants approved", **_x_axis(_ticks(1))
    )
    chart.add("", [(row.approval_rate, row.bad_rate) for row in cutoffs])
    return _svg(chart)


def over_time(
    periods: Sequence[str], title: str, *series: Sequence[float | None], percent: bool = True, top: float = 0
) -> Markup:
    """The axis reaches at least `top`, so that noise does not look like a trend."""
    ticks = _ticks(max([top, *(value for values in series for value in values if value is not None)]))
    chart = _chart(
        "Line",
        ticks,
        title,
        percent,
        height=260,
        x_labels=periods,
        x_labels_major_every=ceil(len(periods) / _MAX_LABELS),
        show_minor_x_labels=False,
        truncate_label=-1,
        allow_interruptions=True,
    )
    for values in series:
        chart.add("", values)
    return _svg(chart)


def _against_diagonal(curve: Points, x_title: str, y_title: str, dots: bool) -> Markup:
    ticks = _ticks(max(map(max, curve)))
    chart = _chart("XY", ticks, y_title, x_title=x_title, **_x_axis(ticks))
    chart.add("", curve, show_dots=dots)
    chart.add("", [(0, 0), (ticks[-1], ticks[-1])], show_dots=False)
    return _svg(chart)


def _ticks(highest: float) -> list[float]:
    step = next((step for step in _STEPS if highest <= step * _MAX_LABELS), _STEPS[-1])
    return [at * step for at in range(max(ceil(round(highest / step, 9)), 1) + 1)]


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _x_axis(ticks: Sequence[float]) -> dict[str, Any]:
    return {"x_labels": ticks, "xrange": (0, ticks[-1]), "x_value_formatter": _percent, "show_x_guides": True}


def _chart(kind: str, ticks: Sequence[float], y_title: str, percent: bool = True, **options: Any) -> Any:
    import pygal  # type: ignore[import-untyped]  # here, so that only the process that draws carries it

    return getattr(pygal, kind)(
        **{"width": 480, "height": 340, **options},
        y_title=y_title,
        y_labels=ticks,
        range=(0, ticks[-1]),
        value_formatter=_percent if percent else "{:.3g}".format,
        style=pygal.style.Style(label_font_size=12, major_label_font_size=12, title_font_size=12),
        margin=8,
        margin_right=24,
        dots_size=3,
        show_legend=False,
        disable_xml_declaration=True,
        js=[],
        css=[],
    )


def _svg(chart: Any) -> Markup:
    def for_the_page(root: Element) -> Element:
        # The content security policy would refuse pygal's script and styles.
        for tag in ("defs", "title"):
            root.remove(root.findall(tag)[0])
        for element in root.iter():
            element.attrib.pop("style", None)
        root.attrib.update({"class": "chart", "role": "img", "aria-label": chart.config.y_title})
        return root

    chart.add_xml_filter(for_the_page)
    return Markup(chart.render())
