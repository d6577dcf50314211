"""Trial assignment: which pairs a new rater sees, on which sides, and in what order."""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import cycle

import numpy as np
from scipy.optimize import linear_sum_assignment

from survey.design import Design
from survey.models import ATTENTION_CHECK_ARM, ImageKey, Trial

# An unanswered trial of an active session counts as almost a vote: simultaneous raters then get
# different captions, and among equally used captions the ones without votes go first.
PENDING_WEIGHT = 0.99
# Costs of assigning a caption, relative to 1 for each vote that it already has.
SIDE_EXCESS_COST = 4.0  # per vote by which this side order already leads the opposite one
SIDE_DEFICIT_REWARD = 0.2  # per vote by which it trails
ARM_PAIR_COST = 0.25  # per vote on this caption between the same two arms
TRAINING_COST = 0.3  # per vote by which this training leads the caption's least used one
TIE_BREAK_NOISE = 1e-5

type SampleCounts = Mapping[tuple[int, int, int], int]  # images by (caption, arm, training)


class TrialAssigner:
    """Assigns the captions, arm pairs, sides and images of `design` that have the fewest votes.

    An entry that `sample_counts` lacks is 1.
    """

    def __init__(
        self,
        design: Design,
        rng: random.Random | None = None,
        sample_counts: SampleCounts | None = None,
    ) -> None:
        self.design = design
        self.rng = rng or random.SystemRandom()
        self.sample_counts = sample_counts or {}
        self.training_count = max(design.training_counts)
        caption_count, arm_count = len(design.captions), len(design.arms)
        # Votes per question, indexed by [caption, left arm, right arm] as shown for question 0.
        self.usage = np.zeros((caption_count, arm_count, arm_count))
        # The same votes by [left arm, right arm, training], and by [caption, arm, training].
        self.pair_training_usage = np.zeros((arm_count, arm_count, self.training_count))
        self.caption_training_usage = np.zeros((caption_count, arm_count, self.training_count))
        self.image_usage: defaultdict[ImageKey, float] = defaultdict(float)

    def record_usage(self, trial: Trial, answered_count: int, pending_count: int) -> None:
        """Record how many sessions have answered `trial`, and how many active ones still may."""
        if trial.is_attention_check:
            return
        trial = _swap_sides_if_odd(trial)
        count = (answered_count + PENDING_WEIGHT * pending_count) / len(self.design.questions)
        self.usage[trial.caption, trial.left_arm, trial.right_arm] += count
        self.pair_training_usage[trial.left_arm, trial.right_arm, trial.training] += count
        for key in trial.get_image_keys(self.design):
            self.caption_training_usage[key.caption, key.arm, trial.training] += count
            self.image_usage[key] += count

    def _shuffle[T](self, items: list[T]) -> list[T]:
        return self.rng.sample(items, len(items))

    def _select_arm_pairs(self) -> list[tuple[int, int]]:
        """Return (left arm, right arm) per pair. Each selection is used once per side order."""
        counts = self.usage.sum(axis=0)
        candidates = self._shuffle(self.design.arm_pairs)
        arm_pairs: list[tuple[int, int]] = []
        for index in range(self.design.pairs):
            if index % 2:
                arm_pair = arm_pairs[-1][::-1]
            else:
                arm_pair = min(candidates, key=lambda arms: counts[arms] + counts[arms[::-1]])
                side_orders = self._shuffle([arm_pair, arm_pair[::-1]])
                arm_pair = min(side_orders, key=lambda arms: counts[arms])
            counts[arm_pair] += 1
            arm_pairs.append(arm_pair)
        return arm_pairs

    def _select_trainings(self, arm_pairs: list[tuple[int, int]]) -> list[int]:
        """Return a training for each of `arm_pairs`: even for this rater, then for the study."""
        rater_usage = np.zeros_like(self.pair_training_usage)
        trainings = []
        for arms in arm_pairs:
            same_order = self.pair_training_usage[arms] + rater_usage[arms]
            opposite_order = self.pair_training_usage[arms[::-1]] + rater_usage[arms[::-1]]
            keys_by_rising_priority = (
                self._shuffle(list(range(self.training_count))),
                same_order,
                np.round(same_order + opposite_order),
                rater_usage[arms] + rater_usage[arms[::-1]],
            )
            training = int(np.lexsort(keys_by_rising_priority)[0])
            rater_usage[*arms, training] += 1
            trainings.append(training)
        return trainings

    def _select_captions(self, arm_pairs: list[tuple[int, int]], trainings: list[int]) -> list[int]:
        """Return a distinct caption for each of `arm_pairs` and `trainings`, at the lowest cost."""
        left_arms, right_arms = np.array(arm_pairs).T
        same_order = self.usage[:, left_arms, right_arms].T  # (pairs, captions)
        opposite_order = self.usage[:, right_arms, left_arms].T
        imbalance = same_order - opposite_order
        costs = self.usage.sum(axis=(1, 2)) + ARM_PAIR_COST * (same_order + opposite_order)
        costs += imbalance * np.where(imbalance > 0, SIDE_EXCESS_COST, SIDE_DEFICIT_REWARD)
        usage = self.caption_training_usage
        training_excess = usage - usage.min(axis=2, keepdims=True)
        for arms in left_arms, right_arms:
            costs += TRAINING_COST * training_excess[:, arms, trainings].T
        noise_rng = np.random.default_rng(self.rng.getrandbits(64))
        costs += noise_rng.uniform(0, TIE_BREAK_NOISE, costs.shape)
        _, captions = linear_sum_assignment(costs)
        return captions.tolist()

    def _select_samples(self, trial: Trial) -> Trial:
        """Return `trial` with each side's least used image. Equal counts give equal indices."""
        keys = trial.get_image_keys(self.design)
        counts = [self.sample_counts.get(key[:3], 1) for key in keys]
        candidates = self._shuffle(list(range(max(counts))))
        samples = []
        for key, count in zip(keys, counts, strict=True):
            images = [key._replace(sample=sample) for sample in candidates if sample < count]
            samples.append(min(images, key=self.image_usage.__getitem__).sample)
        return trial._replace(left_sample=samples[0], right_sample=samples[1])

    def _insert_attention_checks(self, trials: list[Trial]) -> None:
        captions = cycle(self._shuffle(_list_spare_captions(self.design, trials)))
        first_side = self.rng.randrange(2)
        for check_index in range(self.design.attention_checks):
            arm = self.rng.randrange(len(self.design.arms))
            index = self.rng.randrange(len(trials))
            side = (check_index + first_side) % 2
            trials.insert(
                index + 1, _build_check(trials[index].question, next(captions), arm, side)
            )

    def assign_trials(self) -> list[Trial]:
        """Return one rater's trials: a block of the same pairs per question, and the checks."""
        arm_pairs = self._select_arm_pairs()
        trainings = self._select_trainings(arm_pairs)
        captions = self._select_captions(arm_pairs, trainings)
        pairs = [
            self._select_samples(Trial(0, caption, *arms, training))
            for caption, arms, training in zip(captions, arm_pairs, trainings, strict=True)
        ]
        trials = [
            _swap_sides_if_odd(pair._replace(question=question))
            for question in self._shuffle(list(range(len(self.design.questions))))
            for pair in self._shuffle(pairs)
        ]
        for trial in trials:
            self.record_usage(trial, answered_count=0, pending_count=1)
        self._insert_attention_checks(trials)
        return trials


def _swap_sides_if_odd(trial: Trial) -> Trial:
    """Odd questions swap sides, so that a preference for one side cannot repeat an answer."""
    if trial.question % 2:
        return trial._replace(
            left_arm=trial.right_arm,
            right_arm=trial.left_arm,
            left_sample=trial.right_sample,
            right_sample=trial.left_sample,
        )
    return trial


def _build_check(question: int, caption: int, arm: int, blurred_side: int) -> Trial:
    if blurred_side:
        return Trial(question, caption, arm, ATTENTION_CHECK_ARM)
    return Trial(question, caption, ATTENTION_CHECK_ARM, arm)


def _list_spare_captions(design: Design, trials: Collection[Trial]) -> list[int]:
    """Return the captions outside `trials`; failing that, those not judged; failing that, all."""
    captions = set(range(len(design.captions)))
    unseen = captions - {trial.caption for trial in trials}
    unjudged = captions - {trial.caption for trial in trials if not trial.is_attention_check}
    return sorted(unseen or unjudged or captions)


def derive_practice_trial(design: Design, trials: Sequence[Trial], rater_id: int) -> Trial:
    """Return an image and its blurred copy, on a caption outside the rater's `trials` if possible.

    The practice trial is not stored, so it is derived from the random bits of `rater_id`.
    """
    captions = _list_spare_captions(design, trials)
    remaining_bits, caption_index = divmod(rater_id, len(captions))
    remaining_bits, arm = divmod(remaining_bits, len(design.arms))
    return _build_check(trials[0].question, captions[caption_index], arm, remaining_bits % 2)
