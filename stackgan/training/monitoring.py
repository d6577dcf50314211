"""A stage's log: its CSV file, loss plots and summary statistics."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from stackgan.files import atomic_write
from stackgan.training.state import LogRow

PANEL_TITLES = {
    "loss": "Weighted loss terms",
    "share": "Gradient norm, over the adversarial term's",
    "capped": "Fraction of pairs clipped",
}


def _plot_log(table: pd.DataFrame) -> Figure:
    prefixes = [prefix for prefix in PANEL_TITLES if table.columns.str.startswith(prefix).any()]
    figure = Figure(figsize=(5 * len(prefixes), 3.6), layout="constrained")
    (panels,) = figure.subplots(1, len(prefixes), squeeze=False)
    for prefix, axes in zip(prefixes, panels, strict=True):
        for column in table.columns[table.columns.str.startswith(prefix)]:
            axes.plot(table[column].dropna(), label=column.removeprefix(f"{prefix} "), linewidth=1)
        axes.set(title=PANEL_TITLES[prefix], xlabel="Thousands of images seen")
        if prefix != "capped":
            axes.set_yscale("symlog", linthresh=1e-3)
        axes.legend(fontsize="small")
    return figure


def write_log(log: list[LogRow], stage: int, run_directory: Path) -> None:
    """Write `log` to the CSV file and the plot of `stage` in `run_directory`."""
    table = pd.DataFrame(log).set_index("kimg")
    with atomic_write(run_directory / f"stage{stage}-log.csv") as path:
        table.to_csv(path, float_format="%.6g")
    with atomic_write(run_directory / f"stage{stage}-losses.png") as path:
        _plot_log(table).savefig(path)


def summarize_terms(log: list[LogRow]) -> dict[str, float]:
    """Return each term's median gradient norm ratio and mean clipped fraction in `log`."""
    table = pd.DataFrame(log)
    grad_norm_ratios = table.filter(like="share ").median()
    clipped_fractions = table.filter(like="capped ").mean()
    summary = pd.concat([grad_norm_ratios, clipped_fractions])
    return {str(name): round(value, 6) for name, value in summary.items()}
