"""SessionService, on SQLite and PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from survey.analysis.analyze import analyze_votes
from survey.analysis.study_votes import read_study_votes
from survey.models import ProlificIds
from survey.progress import Announcement
from survey.sessions import CHECK_QUESTION, PRACTICE_POSITION, ConflictError, SessionService
from survey.storage import schema
from survey.storage.engine import create_engine
from tests.survey.helpers import (
    TOKEN_A,
    TOKEN_B,
    cast_vote,
    count_votes,
    create_service,
    decode_pair,
    make_token,
    read_trials,
)

PROLIFIC = ProlificIds("personal-pid", "personal-study", "personal-session")


@pytest.fixture
def service(database):
    """A study in which TOKEN_A has started."""
    service = create_service(database)
    service.start_session(TOKEN_A, "personal-browser", PROLIFIC)
    return service


def test_vote_is_stored_for_the_chosen_image(service, database):
    for position in range(4):
        left, right = decode_pair(service.get_pair_images(TOKEN_A, position))
        caption_index = min(left[0, 0, 1], right[0, 0, 1])
        assert service.get_progress(TOKEN_A).prompt.caption == f"bird {caption_index}"
        left_is_redder = left[..., 0].mean() > right[..., 0].mean()
        progress = cast_vote(service, TOKEN_A, position, "left" if left_is_redder else "right")
    assert progress.stage == "done"
    result = analyze_votes(read_study_votes(database))
    (comparison,) = result.comparisons
    assert (comparison.b, comparison.wins_a, comparison.wins_b) == ("betamodel", 0, 4)
    assert result.side_bias.rate_left == 0.5


@pytest.mark.parametrize(
    ("demo_visible", "expected"), [(True, {"alphamodel": 0, "betamodel": 4}), (False, None)]
)
def test_totals_are_given_only_beside_the_demo(service, demo_visible, expected):
    service.demo_visible = demo_visible
    for position in range(4):
        left, right = decode_pair(service.get_pair_images(TOKEN_A, position))
        left_is_redder = left[..., 0].mean() > right[..., 0].mean()
        progress = cast_vote(service, TOKEN_A, position, "left" if left_is_redder else "right")
    assert progress.totals == expected


def test_concurrent_votes_on_two_servers_count_once(service, database):
    services = [service, SessionService(create_engine(database), service.study)]
    services[1].start_session(TOKEN_A, "browser")
    with ThreadPoolExecutor(8) as pool:
        futures = [
            pool.submit(cast_vote, server, TOKEN_A, 0, choice)
            for choice in ("left", "right")
            for server in services * 2
        ]
    assert {future.result().position for future in futures} == {1}
    assert count_votes(database, TOKEN_A) == 1


def test_vote_out_of_order_is_ignored(service, database):
    assert cast_vote(service, TOKEN_A, 3).position == 0
    assert count_votes(database, TOKEN_A) == 0


def test_vote_with_unknown_token_returns_consent(service):
    assert cast_vote(service, TOKEN_B, 0).stage == "consent"


def test_token_is_not_valid_in_another_study(service, database):
    assert cast_vote(create_service(database, name="other"), TOKEN_A, 0).stage == "consent"
    assert count_votes(database, TOKEN_A) == 0


def test_tie_without_ties_is_rejected(service, database):
    with pytest.raises(ConflictError):
        cast_vote(service, TOKEN_A, 0, "tie")
    assert count_votes(database, TOKEN_A) == 0


@pytest.mark.parametrize(("token", "position"), [(TOKEN_A, 2), (TOKEN_B, 0)])
def test_pair_that_is_not_current_or_next_is_rejected(service, token, position):
    with pytest.raises(ConflictError):
        service.get_pair_images(token, position)


def test_prolific_link_resumes_its_session(service):
    assert service.start_session(TOKEN_B, "other", PROLIFIC) == TOKEN_A


def test_prolific_id_with_another_session_id_is_rejected(service):
    with pytest.raises(ConflictError, match="already"):
        service.start_session(TOKEN_B, "other", ProlificIds("PERSONAL-PID", "study", "guess"))


def test_withdrawal_deletes_votes_and_personal_data(service, database):
    withdrawal_code = service.get_progress(TOKEN_A).withdrawal_code
    cast_vote(service, TOKEN_A, 0)
    service.withdraw_rater(withdrawal_code)
    assert cast_vote(service, TOKEN_A, 1).stage == "withdrawn"
    with service.engine.connect() as connection:
        assert "personal" not in str(connection.execute(schema.raters.select()).one())
        assert not connection.execute(schema.trials.select()).all()
    if service.engine.name == "sqlite":
        assert b"personal" not in Path(database).read_bytes()


def test_withdrawn_prolific_id_cannot_restart(service):
    service.withdraw_rater(service.get_progress(TOKEN_A).withdrawal_code)
    with pytest.raises(ConflictError, match="already"):
        service.start_session(TOKEN_B, "other", PROLIFIC)


def test_token_does_not_reveal_the_withdrawal_code_after_a_vote(service):
    assert [cast_vote(service, TOKEN_A, index).withdrawal_code for index in range(4)] == [None] * 4


@pytest.mark.parametrize("text", ["", TOKEN_A, "CODE-4711", "0000 0000 0000"])
def test_withdrawal_without_the_code_deletes_nothing(service, database, text):
    cast_vote(service, TOKEN_A, 0)
    with pytest.raises(ConflictError, match="Nothing was deleted"):
        service.withdraw_rater(text)
    assert count_votes(database, TOKEN_A) == 1


def test_withdrawal_code_deletes_only_its_session_and_ignores_separators(service, database):
    service.start_session(TOKEN_B, "personal-browser")
    digits = service.get_progress(TOKEN_B).withdrawal_code
    for token in TOKEN_A, TOKEN_B:
        cast_vote(service, token, 0)
    service.withdraw_rater(f" {digits[:4]}-{digits[4:8]} {digits[8:]}")
    assert [count_votes(database, token) for token in (TOKEN_A, TOKEN_B)] == [1, 0]


def test_concurrent_starts_with_one_prolific_link_share_a_session(database):
    service = create_service(database)
    with ThreadPoolExecutor(8) as pool:
        futures = [
            pool.submit(service.start_session, make_token(index), "browser", PROLIFIC)
            for index in range(8)
        ]
    assert len({future.result() for future in futures}) == 1


def test_attention_check_asks_its_own_question_without_a_tie(database):
    service = create_service(database, questions=["match"], ties=True, attention_checks=2)
    service.start_session(TOKEN_A, "browser")
    for position, trial in enumerate(read_trials(service, TOKEN_A)):
        prompt = service.get_progress(TOKEN_A).prompt
        assert (prompt.question == CHECK_QUESTION) == trial.is_attention_check == (not prompt.ties)
        if trial.is_attention_check:
            with pytest.raises(ConflictError):
                cast_vote(service, TOKEN_A, position, "tie")
        cast_vote(service, TOKEN_A, position, "left" if trial.is_attention_check else "tie")
    assert count_votes(database, TOKEN_A) == 6


def test_practice_images_match_the_practice_caption(service):
    practice = service.get_progress(TOKEN_A).practice
    images = decode_pair(service.get_pair_images(TOKEN_A, PRACTICE_POSITION))
    caption_index = min(image[..., 1].min() for image in images)
    assert (practice.question, practice.caption) == (CHECK_QUESTION, f"bird {caption_index}")
    assert caption_index not in {trial.caption for trial in read_trials(service, TOKEN_A)}


@pytest.mark.parametrize(("pair_count", "check_count"), [(1, 0), (2, 5), (5, 2)])
def test_each_block_is_announced_once_and_hides_its_caption_if_asked(
    tmp_path, pair_count, check_count
):
    service = create_service(
        tmp_path / "survey.db",
        questions=["clarity", "match", "Which is redder?"],
        hide_caption=["Clarity"],
        pairs=pair_count,
        attention_checks=check_count,
    )
    service.start_session(TOKEN_A, "browser")
    started_questions = []
    for position, trial in enumerate(read_trials(service, TOKEN_A)):
        progress = service.get_progress(TOKEN_A)
        assert (progress.prompt.caption == "") == (trial.question == 0)
        if trial.question in started_questions:
            assert progress.announcement is None
        else:
            started_questions.append(trial.question)
            assert progress.announcement == Announcement(len(started_questions), 3)
            assert progress.prompt.question != CHECK_QUESTION
        cast_vote(service, TOKEN_A, position)
