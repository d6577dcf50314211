"""The methods section of the report, written for a paper."""

from survey.analysis.results import AnalysisResult, RankedQuestionResult, Scope
from survey.design import Design, get_question_text
from survey.models import INPUT_DELAY_MS, Study, StudyVotes, Votes
from survey.reporting.text import (
    format_count,
    format_coverage,
    format_side_balance,
    format_skipped_counts,
    format_vote_count,
)


def _format_exclusion_rules(design: Design) -> str:
    rules = design.exclude
    clauses = []
    if design.attention_checks:
        checks = format_count(design.attention_checks, "attention check")
        clauses.append(
            f"failed more than {rules.max_failed_checks} of {checks} "
            "(an image beside its blurred copy)"
        )
    if rules.min_median_ms:
        clauses.append(f"had a median response time under {rules.min_median_ms} ms")
    if rules.max_same_side < 1:
        clauses.append(f"chose one side in over {rules.max_same_side:.0%} of ten or more choices")
    if rules.unfinished:
        clauses.append("did not finish")
    if not clauses:
        return "There were no exclusion rules."
    return f"We excluded raters who {', or '.join(clauses)}."


def _format_task(design: Design) -> str:
    pairs = format_count(design.pairs, "unlabelled pair")
    questions = " and ".join(f"“{get_question_text(question)}”" for question in design.questions)
    opening = f"After consenting and one practice pair, each rater was assigned {pairs}"
    if len(design.questions) == 1:
        return f"{opening} in random order, and was asked {questions}"
    return (
        f"{opening}, and judged them in {len(design.questions)} blocks, one for each of the "
        f"questions {questions} The order of the blocks, and of the pairs in each, was random."
    )


def _format_stimuli(study: Study) -> list[str]:
    design = study.design
    arms = ", ".join(f"{name} ({source})" for name, source in study.sources.items())
    captions = format_count(len(design.captions), "caption")
    has_trainings = max(design.training_counts) > 1
    images = f"one image from each{' training' if has_trainings else ''} for each of"
    if study.has_several_samples:
        images = f"{study.image_count:,} images in all for"
    sentences = [f"We compared {arms}, with {images} {captions}."]
    if has_trainings:
        sentences.append(
            "Trainings were paired in the order listed, and assigned evenly to raters and captions."
        )
    return sentences


def _format_presentation(design: Design) -> list[str]:
    sentences = ["Raters read written instructions first."] if design.instructions else []
    for question in design.hide_caption:
        sentences.append(f"The caption was hidden for “{get_question_text(question)}”")
    return sentences


def _format_time_on_task(votes: StudyVotes) -> list[str]:
    minutes = votes.sessions.loc[votes.sessions["finished"], "duration_seconds"] / 60
    if minutes.empty:
        return []
    low, median, high = minutes.quantile([0.25, 0.5, 0.75])
    return [
        f"Those who finished took a median of {median:.1f} minutes from consent to their last "
        f"vote (interquartile range {low:.1f} to {high:.1f})."
    ]


def _format_procedure(votes: StudyVotes) -> list[str]:
    study, sessions = votes.study, votes.sessions
    design = study.design
    tie_policy = "Ties were not allowed."
    if design.ties:
        tie_policy = "Ties were allowed, and are left out of the rates."
    return [
        *_format_stimuli(study),
        f"The design and images were frozen before voting began (SHA-256 {study.sha256[:16]}).",
        _format_task(design),
        *_format_presentation(design),
        f"Each pair ignored input for its first {INPUT_DELAY_MS} ms, which response times include.",
        tie_policy,
        f"Of {format_count(len(sessions), 'rater')} who began, "
        f"{sessions['finished'].sum():,} finished and {sessions['withdrawn'].sum():,} withdrew.",
        *_format_time_on_task(votes),
        _format_exclusion_rules(design),
    ]


def _format_sample(result: AnalysisResult) -> list[str]:
    sentences = format_skipped_counts(result.skipped_answers, result.skipped_rows)
    exclusions = f", after excluding {len(result.excluded):,} who had voted"
    sentences.append(
        f"The main result rests on {format_vote_count(result.votes, result.raters)}"
        f"{exclusions if result.excluded else ''}."
    )
    if result.partly_excluded:
        vote_count = sum(item.excluded_votes for item in result.partly_excluded)
        sentences.append(f"We excluded {format_count(vote_count, 'vote')} by other raters.")
    if result.median_response_ms is not None:
        sentences.append(f"The median response time was {result.median_response_ms / 1000:.1f} s.")
    if result.comparisons and result.captions:
        sentences.append(f"In that result, {format_coverage(result)}.")
    if result.comparisons:
        sentences.append(f"As to sides, {format_side_balance(result)}.")
    if result.raters_beside_demo:
        sentences.append("Raters could see a labelled demo of the models beside the survey.")
    return sentences


def _format_scope(result: AnalysisResult) -> str:
    scopes = {comparison.scope for comparison in result.comparisons}
    checkpoints = "about these checkpoints and images, not about the methods that trained them."
    if Scope.METHODS not in scopes:
        return f"The verdicts are {checkpoints}"
    methods = (
        "must also pass a t test over the trainings, and one of the summed variance between "
        "trainings, raters and captions (on a weighted harmonic mean of their degrees of freedom), "
        "so it is about the methods. "
        "It has the largest of the three p-values, and the union of the intervals."
    )
    if len(scopes) == 1:
        return f"Each verdict {methods}"
    return f"A verdict with three or more trainings an arm {methods} The others are {checkpoints}"


def _format_statistics(result: AnalysisResult) -> list[str]:
    counts = {"rater": result.raters, "caption": result.captions}
    clusters = " and by ".join(noun for noun, count in counts.items() if count is not None)
    if not clusters:
        return [
            "The votes name no rater or caption, so we give only exact binomial tests with "
            "Clopper-Pearson intervals, which treat votes as independent, and no verdict."
        ]
    sentences = [
        f"We tested each win rate, without ties, against 50% with errors clustered by {clusters}: "
        "a jackknife (CR3) variance, and Student's t on one less than the smallest effective "
        "number of clusters (Kish's). The test is bounded by an exact test of that many "
        "unanimous votes.",
        _format_scope(result),
    ]
    if result.reference:
        sentences.append(f"We compared only {result.reference} with each of the other models.")
    if len(result.comparisons) > len({item.question for item in result.comparisons}):
        sentences.append(
            "Within each question, p-values are Holm-corrected for the comparisons made. "
            "Intervals are Bonferroni-corrected or, where only Holm's procedure rejects, at the "
            "level of that step."
        )
    if any(isinstance(item, RankedQuestionResult) and item.ranking for item in result.questions):
        sentences.append(
            "Bradley-Terry scores count a tie as half a win. Their uncorrected 95% intervals come "
            "from a sandwich variance of each score's logit, clustered likewise."
        )
    return sentences


def format_methods(votes: Votes, result: AnalysisResult) -> list[str]:
    """Return paragraphs on how `votes` were collected, and how `result` was computed from them."""
    if isinstance(votes, StudyVotes):
        procedure = _format_procedure(votes)
    else:
        unfiltered = result.without_exclusions
        procedure = [f"We analyzed {format_vote_count(unfiltered.votes, unfiltered.raters)}."]
    paragraphs = [procedure + _format_sample(result)]
    if result.comparisons:
        paragraphs.append(_format_statistics(result))
    return [" ".join(sentences) for sentences in paragraphs]
