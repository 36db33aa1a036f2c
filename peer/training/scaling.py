"""Each column's mean and scale, so that nobody has to prepare the data.

A scaling is the running mean of the surveys that a node has heard of. So it settles, and one
odd survey moves it little. A survey that surprises starts the mean again, so a change is followed.
"""

from dataclasses import dataclass, replace

import numpy as np

from peer import tuning
from peer.models.base import move, throughout
from peer.rows import MAX_MAGNITUDE, Array
from peer.training.stack import Stack
from sampler.messages import every


@dataclass
class Scaling(Stack):
    """All fields are (nodes, columns)."""

    mean: Array
    """NaN while a column has shown only gaps."""
    scale: Array
    """The standard deviation, or 0 while a column has shown one value only."""
    surveys: Array
    """How many are behind the scale."""

    @staticmethod
    def unknown(nodes: int, columns: int) -> "Scaling":
        """Before the first survey."""
        zeros = np.zeros((nodes, columns), np.float32)
        return Scaling(np.full(zeros.shape, np.nan), zeros, zeros.copy())

    def of_columns(self, columns: slice) -> "Scaling":
        """A view of some columns."""
        return Scaling(self.mean[:, columns], self.scale[:, columns], self.surveys[:, columns])

    def rest(self, nodes: Array) -> Array:
        """The periods until these nodes' next survey, which double as their scaling settles."""
        surveys, scale = self.surveys.take(nodes, axis=0), self.scale.take(nodes, axis=0)
        least = np.where(scale > 0, surveys, np.inf).min(axis=1, initial=tuning.YOUTH)
        return np.minimum(np.exp2(least - 1), tuning.SURVEY_PERIODS)

    def sound(self) -> Array:
        """Which scalings rows could have."""
        limit = 10 * MAX_MAGNITUDE
        possible = np.abs(self.mean) <= limit
        if not every(possible):
            possible |= np.isnan(self.mean) & (self.scale == 0)
        possible &= np.minimum(self.scale, self.surveys) >= 0
        possible &= np.maximum(self.scale, self.surveys) <= limit
        return throughout(possible)

    def covering(self, own: "Scaling") -> "Scaling":
        """These, with a scale widened to reach the value of a column that is constant in `own`."""
        if every(own.scale > 0):
            return self
        gap = np.abs(self.mean - own.mean).astype(np.float32)
        beyond = (own.scale == 0) & (self.scale > 0) & (gap > tuning.CUTOFF * self.scale)
        return replace(self, scale=np.where(beyond, gap, self.scale))

    def apart(self, other: "Scaling") -> Array:
        """By how many of the smaller scale each column differs, or 0 unless both know it."""
        least = np.minimum(self.scale, other.scale)
        apart = np.abs((self.mean - other.mean).astype(np.float32))
        apart += np.abs(self.scale - other.scale)
        if not every(known := least > 0):
            apart, least = np.where(known, apart, 0), np.where(known, least, 1)
        apart /= least
        return apart

    def explains(self, apart: Array, other: "Scaling", slack: float) -> Array:
        """Which pairs differ by no more than `slack`, and what having few surveys accounts for."""
        if apart.max(initial=0) <= slack:
            return np.ones(len(apart), bool)
        youth = np.square(tuning.YOUTH / (np.minimum(self.surveys, other.surveys) + 1))
        return throughout(apart <= slack + youth * youth)

    def allows(self, survey: "Scaling") -> Array:
        """Which surveys could be honest. Their values were cut off, so none is much farther."""
        wide = replace(survey, scale=np.maximum(survey.scale, self.scale))
        return survey.sound() & self.explains(self.apart(wide), survey, 3 * tuning.CUTOFF)

    def is_surprised(self, survey: "Scaling") -> Array:
        """The columns in which a survey differs by more than its noise would."""
        return self.apart(survey) > tuning.SURPRISE

    def learn(self, survey: "Scaling", news: Array) -> None:
        """Take in what a survey has found. A surprise is clipped, unless it is taken for `news`."""
        np.putmask(self.surveys, news, 1)
        surveys = np.minimum(self.surveys + 1, tuning.HALVING) * (
            (self.scale > 0) | (survey.scale > 0)
        )
        excess = np.where(news, 1, np.maximum(self.apart(survey) / tuning.SURPRISE, 1))
        self.blend(survey, 1 / np.maximum(surveys, 1) / excess)
        self.surveys = surveys

    def merge(self, other: "Scaling", share: Array) -> None:
        """Move each scaling its share of the way to another."""
        shares = self.blend(other, share[:, None])
        move(self.surveys, other.surveys, shares)

    def blend(self, other: "Scaling", shares: Array) -> Array:
        """A column with a scale beats one without, and one with a mean beats one of gaps."""
        ours, theirs = self.scale > 0, other.scale > 0
        if not every(ours & theirs):
            shares = np.where(ours == theirs, shares, theirs)
            np.copyto(self.mean, other.mean, where=np.isnan(self.mean) | (shares == 1))
            other = Scaling(
                np.where(np.isnan(other.mean), self.mean, other.mean), other.scale, other.surveys
            )
        move(self.mean, other.mean, shares)
        move(self.scale, other.scale, shares)
        return shares
