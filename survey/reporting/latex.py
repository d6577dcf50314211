"""A question's comparisons and ranking as LaTeX tables, which need only booktabs."""

from collections.abc import Sequence
from itertools import batched

from survey.analysis.results import Scope
from survey.reporting.summary import QuestionSummary
from survey.reporting.text import remove_control_characters

MAX_FLOAT_ROWS = 20  # a float cannot break across pages
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # Braces stop a ligature, or a row that starts like an argument of the previous line break.
    | {character: f"{{{character}}}" for character in "[]*-`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "{'}{'}",
        "–": "--",
    }
)
SCOPE_SENTENCES = {
    Scope.CHECKPOINTS: "The results are about these checkpoints, not their methods.",
    Scope.METHODS: "The results allow for the variation between trainings.",
}


def escape_latex(text: str) -> str:
    """Return LaTeX source that typesets `text` literally."""
    return remove_control_characters(" ".join(text.split())).translate(ESCAPES)


def _format_header_cell(text: str) -> str:
    first_word, _, rest = text.partition(" ")
    if first_word in ("Corrected", "Uncorrected"):
        return rf"\shortstack[r]{{{first_word}\\{escape_latex(rest)}}}"
    return escape_latex(text)


def _format_float(caption: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escape_latex(caption)}}}",
        rf"\begin{{tabular}}{{@{{}}p{{0.28\linewidth}}{'r' * (len(header) - 1)}@{{}}}}",
        r"\toprule",
        " & ".join(map(_format_header_cell, header)) + r" \\",
        r"\midrule",
    ]
    for name, *numbers in rows:
        # A long name has no spaces at which to wrap.
        label = (
            escape_latex(name).replace(r"\_", r"\_\allowbreak{}").replace("/", r"/\allowbreak{}")
        )
        cells = [rf"\raggedright {label}", *map(escape_latex, numbers)]
        lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}", ""])


def _format_table(caption: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(
        _format_float(f"(Continued.) {caption}" if index else caption, header, batch)
        for index, batch in enumerate(batched(rows, MAX_FLOAT_ROWS, strict=False))
    )


def format_comparison_table(summary: QuestionSummary) -> str:
    """Return the table of the comparisons of `summary`."""
    scopes = {row.comparison.scope for row in summary.rows}
    rows = summary.format_comparison_rows()
    if len(scopes) == 1:
        scope_text = SCOPE_SENTENCES[scopes.pop()]
    else:
        scope_text = "A result marked † is about these checkpoints, and the others about methods."
        for row, cells in zip(summary.rows, rows, strict=True):
            cells[0] += " †" if row.comparison.scope == Scope.CHECKPOINTS else ""
    caption = f"{summary.title} {summary.describe_comparisons()} {scope_text}"
    return _format_table(caption, summary.comparison_header, rows)


def format_ranking_table(summary: QuestionSummary) -> str:
    """Return the table of the ranking of `summary`."""
    caption = f"{summary.title} {summary.describe_ranking()}"
    return _format_table(caption, summary.ranking_header, summary.format_ranking_rows())
