"""Bar charts, laid out here in percent and drawn as plain SVG, so that the page needs no script."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from .display import number


@dataclass(frozen=True)
class Series:
    label: Any
    #: A colour of the style sheet: "main", "light", "good" or "bad".
    tone: str
    values: Mapping[date, float]


@dataclass(frozen=True)
class Chart:
    """One bar for each day. Series are stacked, unless they `overlap`: then each stands in front of the next."""

    title: Any
    days: Sequence[date]
    series: Sequence[Series]
    overlap: bool = False
    write: Callable[[Any], str] = number

    @property
    def top(self) -> int:
        """A round, even number at or above the highest bar."""
        combine: Any = max if self.overlap else sum
        highest = max(2, *(combine(series.values.get(day, 0) for series in self.series) for day in self.days))
        unit = 10 ** math.floor(math.log10(highest))
        tops = (int(unit * factor) for factor in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10))
        return next(top for top in tops if top >= highest and top % 2 == 0)

    @property
    def scale(self) -> list[str]:
        return [self.write(value) for value in (self.top, self.top // 2, 0)]

    @property
    def is_empty(self) -> bool:
        return not any(any(series.values.values()) for series in self.series)

    @property
    def columns(self) -> list[dict[str, Any]]:
        top, width, columns = self.top, 100 / len(self.days), []
        for index, day in enumerate(self.days):
            bars, texts, base = [], [], 0.0
            for series in self.series:
                value = series.values.get(day)
                texts.append((series.label, "-" if value is None else self.write(value)))
                if value:
                    height = value / top * 100
                    bars.append({"tone": series.tone, "y": percent(100 - base - height), "height": percent(height)})
                    base += 0 if self.overlap else height
            place = {"x": percent((index + 0.12) * width), "width": percent(0.76 * width)}
            columns.append({"day": day, "bars": bars[::-1], "texts": texts, **place})
        return columns


def percent(value: float) -> str:
    # As text, or a template would write it with the reader's decimal comma.
    return f"{value:.2f}%"
