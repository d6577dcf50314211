"""Raters' sessions in one study. All state is in the database, keyed by an opaque token."""

import threading
import time
from functools import lru_cache

import sqlalchemy as sa

from stackgan.names import get_display_name
from survey.admission import Admission, read_admission
from survey.assignment import TrialAssigner, derive_practice_trial
from survey.design import get_question_text
from survey.image_encoding import encode_stimulus
from survey.models import (
    ATTENTION_CHECK_ARM,
    IDLE_TIMEOUT_SECONDS,
    Choice,
    ImageKey,
    ProlificIds,
    Study,
    Trial,
    Vote,
)
from survey.progress import (
    Announcement,
    ClosedProgress,
    ConsentProgress,
    DoneProgress,
    Progress,
    Prompt,
    TrialProgress,
    WithdrawnProgress,
)
from survey.storage import raters
from survey.storage.studies import count_samples, read_png
from survey.storage.usage import count_trial_usage
from survey.withdrawal import derive_withdrawal_code, find_rater_by_code, is_legacy_token

PRACTICE_POSITION = -1
RECOUNT_INTERVAL_SECONDS = 5
# Asked of attention checks and the practice pair. Unlike a study's question, it has one answer.
CHECK_QUESTION = "One picture is blurred. Choose the other one."


class ConflictError(Exception):
    """A request was rejected and changed nothing. The rater reads the message."""


class SessionService:
    """Runs the sessions of `study`, stored in `engine`. Thread-safe.

    `demo_visible` records whether new raters can see the labeled demo beside the survey.
    Only then is a finished rater told their total for each arm.
    """

    def __init__(self, engine: sa.Engine, study: Study, demo_visible: bool = False) -> None:
        self.engine = engine
        self.study = study
        self.design = study.design
        self.demo_visible = demo_visible
        # Reads and votes are single statements, so they hold no lock across a round trip.
        self._autocommit_engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._assigner_lock = threading.Lock()
        self._assigner = TrialAssigner(self.design)
        self._recount_at = 0.0
        with self._autocommit_engine.connect() as connection:
            self._sample_counts = count_samples(connection, study)
        self._get_stimulus = lru_cache(maxsize=256)(self._load_stimulus)

    def _build_prompt(self, trial: Trial) -> Prompt:
        question = self.design.questions[trial.question]
        is_hidden = question in self.design.hide_caption
        caption = "" if is_hidden else self.design.captions[trial.caption]
        if trial.is_attention_check:
            return Prompt(CHECK_QUESTION, caption, ties=False)
        return Prompt(get_question_text(question), caption, self.design.ties)

    def _read_announcement(
        self, connection: sa.Connection, rater_id: int, position: int
    ) -> Announcement | None:
        block_count = len(self.design.questions)
        if position == 0:
            return Announcement(1, block_count)
        # A block starts at a multiple of `pairs`, plus the attention checks before it.
        if block_count == 1 or position % self.design.pairs > self.design.attention_checks:
            return None
        questions = [trial.question for trial in raters.list_trials(connection, rater_id)]
        if questions[position : position + 1] == questions[position - 1 : position]:
            return None
        return Announcement(len(set(questions[: position + 1])), block_count)

    def _read_practice_trial(self, connection: sa.Connection, rater_id: int) -> Trial:
        trials = raters.list_trials(connection, rater_id)
        return derive_practice_trial(self.design, trials, rater_id)

    def _read_totals(self, connection: sa.Connection, rater_id: int) -> dict[str, int]:
        counts = raters.count_chosen_arms(connection, rater_id)
        return {get_display_name(name): counts[arm] for arm, name in enumerate(self.design.arms)}

    def _read_progress(self, connection: sa.Connection, token: str) -> Progress:
        rater = raters.find_rater(connection, self.study, token)
        if rater is None:
            if read_admission(connection, self.study) != Admission.OPEN:
                return ClosedProgress()
            return ConsentProgress(self.design.consent, self.design.trial_count)
        if rater.withdrawn:
            return WithdrawnProgress()
        # Once there is a vote to delete, the token no longer gives access to the code.
        withdrawal_code = None
        if rater.position == 0 or is_legacy_token(token):
            withdrawal_code = derive_withdrawal_code(rater.id, token)
        if rater.position is None:
            totals = self._read_totals(connection, rater.id) if self.demo_visible else None
            return DoneProgress(
                self.design.completion_code, withdrawal_code, totals, self.design.completion_url
            )
        practice = None
        if rater.position == 0:
            practice = self._build_prompt(self._read_practice_trial(connection, rater.id))
        return TrialProgress(
            position=rater.position,
            total=self.design.trial_count,
            prompt=self._build_prompt(rater.next_trials[rater.position]),
            practice=practice,
            withdrawal_code=withdrawal_code,
            instructions=self.design.instructions if practice else "",
            announcement=self._read_announcement(connection, rater.id, rater.position),
        )

    def get_progress(self, token: str) -> Progress:
        """Return the state of the session `token`."""
        with self._autocommit_engine.connect() as connection:
            return self._read_progress(connection, token)

    def _assign_trials(self) -> list[Trial]:
        with self._assigner_lock:
            if time.monotonic() >= self._recount_at:
                active_since = time.time() - IDLE_TIMEOUT_SECONDS
                with self._autocommit_engine.connect() as connection:
                    usage = count_trial_usage(connection, self.study, active_since)
                self._assigner = TrialAssigner(self.design, sample_counts=self._sample_counts)
                for trial, answered_count, pending_count in usage:
                    self._assigner.record_usage(trial, answered_count, pending_count)
                self._recount_at = time.monotonic() + RECOUNT_INTERVAL_SECONDS
            return self._assigner.assign_trials()

    def find_session(self, token: str, prolific: ProlificIds | None) -> str | None:
        """Return `token` if it has started, or the token of the session with the link `prolific`.

        Raise ConflictError if the participant has started by another link.
        """
        with self._autocommit_engine.connect() as connection:
            existing = prolific and raters.find_prolific_session(connection, self.study, prolific)
            if raters.find_rater(connection, self.study, token):
                return token
        if not (prolific and existing):
            return None
        existing_token, session_id = existing
        # A participant id is not secret, but the session id in a rater's link is.
        if prolific.session_id and prolific.session_id == session_id:
            return existing_token
        raise ConflictError(
            "This participant id has already taken part. To go on with that session, "
            "open the study in the browser where you started, by the same link."
        )

    def start_session(
        self, token: str, browser_id: str, prolific: ProlificIds | None = None
    ) -> str:
        """Start the session `token` unless it exists, and return the token to continue with.

        That is an earlier session's token if `prolific` matches that session's link.
        No session starts while the study is closed or full.
        """
        if existing_token := self.find_session(token, prolific):
            return existing_token
        trials = self._assign_trials()
        try:
            with self.engine.begin() as connection:
                if read_admission(connection, self.study, lock=True) != Admission.OPEN:
                    self._recount_at = 0.0  # releases `trials`
                    return token
                raters.insert_rater(
                    connection,
                    self.study,
                    trials,
                    token=token,
                    browser_id=browser_id,
                    demo_visible=self.demo_visible,
                    prolific=prolific,
                )
        except sa.exc.IntegrityError:
            # A concurrent request inserted the same token or Prolific id first.
            if existing_token := self.find_session(token, prolific):
                return existing_token
            raise
        return token

    def submit_vote(self, token: str, vote: Vote) -> Progress:
        """Store `vote` if it answers the current trial of `token`. Return after the commit."""
        with self._autocommit_engine.connect() as connection:
            if vote.choice == Choice.TIE:
                progress = self._read_progress(connection, token)
                if not isinstance(progress, TrialProgress) or progress.position != vote.position:
                    return progress
                if not progress.prompt.ties:
                    raise ConflictError("Please choose one of the two pictures.")
            raters.store_vote(connection, self.study, token, vote)
            progress = self._read_progress(connection, token)
        if isinstance(progress, DoneProgress):
            self._recount_at = 0.0  # a finished session can mark others as abandoned
        return progress

    def withdraw_rater(self, withdrawal_code: str) -> str:
        """Delete the votes and personal data that `withdrawal_code` unlocks. Return their token."""
        with self._autocommit_engine.connect() as connection:
            tokens = raters.list_tokens(connection, self.study)
        rater_id = find_rater_by_code(tokens, withdrawal_code)
        if rater_id is None:
            raise ConflictError("That is not a withdrawal code of this study. Nothing was deleted.")
        with self.engine.begin() as connection:
            raters.delete_rater_data(connection, rater_id, self.design.keep_ids_for_payment)
        self._recount_at = 0.0
        return tokens[rater_id]

    def get_pair_images(self, token: str, position: int) -> bytes:
        """Return the left and right PNGs, of equal length, concatenated.

        `position` must be the current trial of `token`, the next one, or PRACTICE_POSITION.
        """
        with self._autocommit_engine.connect() as connection:
            rater = raters.find_rater(connection, self.study, token)
            if rater and position in rater.next_trials:
                trial = rater.next_trials[position]
            elif rater and rater.position == 0 and position == PRACTICE_POSITION:
                trial = self._read_practice_trial(connection, rater.id)
            else:
                raise ConflictError(f"Pair {position + 1} is not available. Please reload.")
        is_blurred = [arm == ATTENTION_CHECK_ARM for arm in (trial.left_arm, trial.right_arm)]
        keys = trial.get_image_keys(self.design)
        return b"".join(map(self._get_stimulus, keys, is_blurred, strict=True))

    def _load_stimulus(self, key: ImageKey, blurred: bool) -> bytes:
        with self._autocommit_engine.connect() as connection:
            stored_png = read_png(connection, self.study, key)
        return encode_stimulus(stored_png, blurred)
