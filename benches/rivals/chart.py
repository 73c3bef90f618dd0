"""Draws each case's ratios."""

import matplotlib.pyplot as plt
from timing import INTERFACES, Row


def draw(tables: dict[str, list[Row]], path: str) -> None:
    heights = [len(rows) + 1 for rows in tables.values()]
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    figure, charts = plt.subplots(
        len(tables),
        sharex=True,
        squeeze=False,
        height_ratios=heights,
        figsize=(8, 1 + 0.18 * sum(heights)),
        layout="constrained",
    )
    for (chart,), (title, rows) in zip(charts, tables.items(), strict=True):
        for interface, marker in zip(INTERFACES, "o^vs", strict=True):
            ratios = [row.rival_time / row.ours.get(interface, float("nan")) for row in rows]
            chart.plot(ratios, range(len(rows)), marker, label=interface, markersize=4)
        chart.set_yticks(range(len(rows)), [row.name.replace("`", "") for row in rows])
        chart.set(xscale="log", ylim=(len(rows) - 0.5, -0.5))
        chart.set_title(title, loc="left")
        chart.axvline(1, color="black", linewidth=0.8)
        chart.grid(linewidth=0.3)
    chart.xaxis.set_major_formatter("{x:g}")
    chart.set_xlabel("Times faster than the fastest rival")
    figure.legend(*chart.get_legend_handles_labels(), loc="outside upper right", ncols=4)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
