"""The paper's Figure 6, and where each top gene's signal came from."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tltest.io.records import Gene
from tltest.report.drawing import DARK, GREY, LOG_P, blank, legend, look, p_axis, panels, short
from tltest.report.genes import PARTS, best_row

_MOST_WITH_BARS = 150  # variants; beyond it, only the model's have their intervals drawn
_SHADE = "#f3e7b3"


def heterogeneity_figure(table: pd.DataFrame, title: str, colours: Mapping[str, int]) -> Figure:
    """The variants stand evenly spaced in their order along the gene. `colours` gives each target's number."""
    tested = table.dropna(subset="p_het").drop_duplicates("order")
    heights = (1.15, 1.5, 0.75)[: 3 if len(tested) else 2]
    figure = blank(sum(heights) + 1.4)
    rows = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    count, populations = table["order"].max() + 1, table["rank"].nunique()
    size, entries = float(np.clip(24 / np.sqrt(count), 1.8, 4.5)), []
    for rank, own in table.groupby("rank"):
        first = own.iloc[0]
        x = own["order"] + 0.7 * ((rank + 0.5) / populations - 0.5)
        marks = look(colours[first["cohort"]]) if first["role"] == "target" else _source_look(rank)
        (points,) = rows[0].plot(x, own["log10p"], **marks, markersize=size)
        bars = (own["in_model"] == 1) | (count <= _MOST_WITH_BARS)
        low, high = ((own["effect"] + z * own["se"])[bars] for z in (-1.96, 1.96))
        rows[1].vlines(x[bars], low, high, color=marks["color"], linewidth=size / 6, alpha=0.7)
        rows[1].plot(x, own["effect"], **marks, markersize=size)
        entries.append((points, _label(first, table["pheno"].nunique() > 1)))
    p_axis(rows[0], table["log10p"].max())
    rows[0].set_title(short(title, 60), style="italic")
    rows[1].axhline(0, color=GREY, linewidth=0.6, zorder=0)
    rows[1].set_ylabel("Effect per allele (95% CI)")
    if len(tested):
        entries.append((_equal_effects(rows[2], tested, size), "Bonferroni in the gene"))
    used = table["order"][table["in_model"] == 1].unique()
    bands = [(at - 0.47, 0.94) for at in used]
    shades = [a.broken_barh(bands, (0, 1), transform=a.get_xaxis_transform(), color=_SHADE, zorder=0) for a in rows]
    _positions(rows[-1], table)
    legend(figure, entries + [(shades[0], "Used by the model")] * bool(len(used)))
    figure.align_ylabels()
    return figure


def parts_figure(tables: Mapping[str, pd.DataFrame], genes: Mapping[Gene, str]) -> Figure:
    """The parts of p: a row for each gene and a panel for each cohort."""
    figure, columns = panels(len(tables), 1.1 + 0.3 * len(genes))
    largest = 1.0
    for axes, (name, table) in zip(columns, tables.items(), strict=True):
        rows = {y: row for y, gene in enumerate(genes) if (row := best_row(table, gene)) is not None}
        found, entries = pd.DataFrame(rows, index=table.columns).T, []
        for y in range(0, len(genes), 2):
            axes.axhspan(y - 0.5, y + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        for number, (part, label) in enumerate(PARTS.items()):
            x = -np.log10(found[part].to_numpy(float))
            entries.append(
                (axes.plot(x, found.index + 0.18 * (number - 1.5), **look(number), markersize=4.5)[0], label)
            )
            largest = np.nanmax(x, initial=largest)
        axes.set_yticks(range(len(genes)), list(map(short, genes.values())), style="italic")
        axes.set(title=short(name, 24), ylim=(len(genes) - 0.5, -0.5))
    for axes in columns:
        p_axis(axes, largest, "x")
    legend(figure, entries)
    return figure


def _source_look(rank: int) -> dict:
    return {"color": GREY if rank else DARK, "marker": "d", "linestyle": ""}


def _label(row: pd.Series, with_trait: bool) -> str:
    about = ["source"] * (row["role"] == "source" != row["cohort"]) + [short(row["pheno"], 16)] * with_trait
    about += [f"n = {row['n']:,.0f}"] if pd.notna(row["n"]) else []
    return short(row["cohort"], 24) + (f" ({', '.join(about)})" if about else "")


def _equal_effects(axes: Axes, tested: pd.DataFrame, size: float) -> object:
    y, threshold = -np.log10(tested["p_het"]), -np.log10(0.05 / len(tested))
    axes.plot(tested["order"], y, "x", color=DARK, markersize=0.8 * size, markeredgewidth=size / 5)
    p_axis(axes, max(y.max(), threshold), headroom=1.15)
    axes.set_ylabel(axes.get_ylabel().replace(LOG_P, f"Equal effects,\n{LOG_P}"))
    return axes.axhline(threshold, color=DARK, linewidth=0.6, linestyle="--")


def _positions(axes: Axes, table: pd.DataFrame) -> None:
    variants = table.drop_duplicates("order")
    ticks = variants.iloc[np.unique(np.linspace(0, len(variants) - 1, 6).round().astype(int))]
    axes.set_xticks(ticks["order"], ["other build" if pd.isna(pos) else f"{pos:,.0f}" for pos in ticks["pos"]])
    label = f"Variants in order, by position on chromosome {short(table['chrom'].iloc[0])} (bp)"
    axes.set(xlim=(-0.7, len(variants) - 0.3), xlabel=label)
