"""Merging copies of an SQLite database."""

from survey.analysis.study_votes import read_study_votes
from survey.models import ProlificIds
from survey.sessions import SessionService
from survey.storage.engine import create_engine
from survey.storage.merge import merge_database
from tests.survey.helpers import TOKEN_A, TOKEN_B, TOKEN_C, cast_vote, count_votes, create_service


def test_merge_keeps_every_vote_and_withdrawal(tmp_path):
    first_path, second_path = tmp_path / "first.db", tmp_path / "second.db"
    first = create_service(first_path)
    for token in TOKEN_A, TOKEN_B:
        first.start_session(token, "browser", ProlificIds(f"pid{token}"))
        withdrawal_code = first.get_progress(token).withdrawal_code
        cast_vote(first, token, 0)
    merge_database(first_path, second_path)
    second = SessionService(create_engine(second_path), first.study)
    cast_vote(first, TOKEN_A, 1)
    second.withdraw_rater(withdrawal_code)
    second.start_session(TOKEN_C, "browser")
    cast_vote(second, TOKEN_C, 0)
    for source, target in (first_path, second_path), (second_path, first_path):
        merge_database(source, target)
        assert [count_votes(target, token) for token in (TOKEN_A, TOKEN_B, TOKEN_C)] == [2, 0, 1]
        assert f"pid{TOKEN_B}".encode() not in target.read_bytes()


def test_merge_of_conflicting_votes_converges_on_the_earlier(tmp_path):
    first_path, second_path = tmp_path / "first.db", tmp_path / "second.db"
    first = create_service(first_path)
    first.start_session(TOKEN_A, "browser")
    merge_database(first_path, second_path)
    cast_vote(first, TOKEN_A, 0, "right")
    cast_vote(SessionService(create_engine(second_path), first.study), TOKEN_A, 0, "left")
    assert not merge_database(second_path, first_path)
    assert merge_database(first_path, second_path)
    assert read_study_votes(second_path).table["choice"].tolist() == ["right"]
