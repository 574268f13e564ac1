"""A moment in the past, as an age or a date."""

import re
from datetime import datetime, timedelta
from typing import Any

import click

_UNITS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365.25 * 86400}


class Moment(click.ParamType[datetime]):
    name = "AGE|DATE"

    def convert(self, value: Any, param: Any, ctx: Any) -> datetime:
        # A bare "m" could be minutes or months, and the wrong one would expire everything.
        age = re.fullmatch(rf"(\d{{1,9}}) ?({'|'.join(_UNITS)})", value)
        try:
            if age:
                return datetime.now().astimezone() - timedelta(seconds=int(age[1]) * _UNITS[age[2]])
            return datetime.fromisoformat(value).astimezone()
        except (ValueError, OverflowError):
            self.fail(
                f"{value!r} is no age (30min, 12h, 90d, 8w, 2y) or date (2026-01-31)", param, ctx
            )
