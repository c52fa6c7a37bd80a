"""A measured value beside its threshold, and tables of them."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Check:
    row: str
    column: str
    value: float
    least: float = -float("inf")
    most: float = float("inf")
    form: str = ".2f"

    @property
    def passed(self):
        """NaN never passes."""
        return bool(self.least <= self.value <= self.most)

    @property
    def text(self):
        return f"{self.value:{self.form}}" + ("" if self.passed else f" **not in {self.least:.3g} to {self.most:.3g}**")


def markdown(checks):
    rows = {}
    for check in checks:
        rows.setdefault(check.row, {})[check.column] = check.text
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(rows).fillna("")
    lines = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
