"""Computes an AnalysisResult from a table of votes."""

from dataclasses import fields
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from stackgan.errors import InputError
from survey.analysis.comparisons import compare_models, measure_side_bias
from survey.analysis.encoding import encode_votes, split_by_question
from survey.analysis.questions import summarize_question
from survey.analysis.results import (
    AnalysisResult,
    Comparison,
    DetailedComparison,
    ExcludedRater,
    PartlyExcludedRater,
    StudyInfo,
    UnfilteredResult,
)
from survey.design import normalize_label
from survey.models import StudyVotes, Votes

MAX_LISTED_MODELS = 20


def _resolve_reference(votes: Votes) -> str | None:
    """Return the model that `votes.reference` names, in the spelling of the votes."""
    if votes.reference is None:
        return None
    models = sorted(filter(None, votes.table["left"].cat.categories))
    for model in models:
        if normalize_label(model) == normalize_label(votes.reference):
            return model
    raise InputError(
        f"The reference “{votes.reference}” is not a model of these votes. "
        f"They have: {', '.join(models[:MAX_LISTED_MODELS]) or 'none'}."
    )


def _count_distinct(table: pd.DataFrame, column: str) -> int | None:
    return table[column].nunique() if column in table else None


def _drop_breakdowns(comparison: DetailedComparison) -> Comparison:
    values = {field.name: getattr(comparison, field.name) for field in fields(Comparison)}
    return Comparison(**values)


def _compute_median_response_ms(table: pd.DataFrame) -> float | None:
    response_times = table["response_ms"].dropna() if "response_ms" in table else ()
    return float(np.median(response_times)) if len(response_times) else None


def _find_shared_browsers(table: pd.DataFrame) -> list[list[str]]:
    if "rater" not in table:
        return []
    sessions = table.loc[table["browser"] != "", ["browser", "rater"]].drop_duplicates()
    shared = sessions[sessions.duplicated("browser", keep=False)].astype(str)
    return sorted(sorted(raters) for _, raters in shared.groupby("browser")["rater"])


def _list_exclusions(table: pd.DataFrame) -> list[ExcludedRater]:
    """Return one record for each rater with an excluded vote, sorted by rater."""
    if "rater" not in table:
        return []
    excluded = table.loc[table["excluded"] != "", ["rater", "excluded"]]
    if excluded.empty:
        return []
    vote_counts = table["rater"].value_counts().to_dict()
    excluded_counts = excluded["rater"].value_counts().to_dict()
    rows = sorted(excluded.drop_duplicates().to_numpy().tolist())
    exclusions = []
    for rater, rater_rows in groupby(rows, key=itemgetter(0)):
        reasons = ", ".join(reason for _, reason in rater_rows)
        excluded_count, vote_count = excluded_counts[rater], vote_counts[rater]
        if excluded_count == vote_count:
            exclusions.append(ExcludedRater(rater, reasons))
        else:
            exclusions.append(PartlyExcludedRater(rater, reasons, excluded_count, vote_count))
    return exclusions


def analyze_votes(votes: Votes) -> AnalysisResult:
    """Analyze `votes` without the excluded raters, and compare the models with them too."""
    table = votes.table
    is_excluded = table["excluded"] != ""
    included = table[~is_excluded]
    reference = _resolve_reference(votes)
    encoded = encode_votes(included)
    comparisons, questions = [], []
    for question, question_votes in split_by_question(encoded):
        question_comparisons = compare_models(question, question_votes, reference)
        comparisons += question_comparisons
        questions.append(summarize_question(question, question_votes, question_comparisons))
    unfiltered = comparisons
    if is_excluded.any():
        unfiltered = [
            comparison
            for question, question_votes in split_by_question(encode_votes(table))
            for comparison in compare_models(question, question_votes, reference)
        ]
    exclusions = _list_exclusions(table)
    study_info = None
    if isinstance(votes, StudyVotes):
        study = votes.study
        study_info = StudyInfo(study.name, study.sha256, study.sources, len(study.design.captions))
    return AnalysisResult(
        study=study_info,
        reference=reference,
        votes=len(included),
        raters=_count_distinct(included, "rater"),
        captions=_count_distinct(included, "caption"),
        skipped_answers=votes.skipped_answer_count,
        skipped_rows=votes.skipped_row_count,
        same_model_votes=int((encoded.table["a"] == encoded.table["b"]).sum()),
        median_response_ms=_compute_median_response_ms(included),
        comparisons=comparisons,
        questions=questions,
        side_bias=measure_side_bias(encoded.table),
        excluded=[item for item in exclusions if not isinstance(item, PartlyExcludedRater)],
        partly_excluded=[item for item in exclusions if isinstance(item, PartlyExcludedRater)],
        without_exclusions=UnfilteredResult(
            votes=len(table),
            raters=_count_distinct(table, "rater"),
            comparisons=[_drop_breakdowns(comparison) for comparison in unfiltered],
        ),
        shared_browsers=_find_shared_browsers(table),
        raters_beside_demo=_count_distinct(table[table["beside_demo"]], "rater") or 0,
        notes=votes.notes,
    )
