"""Each column's mean and scale, so that nobody has to prepare the data.

A scaling is the running mean of the surveys that a node has heard of. So it settles, and one
odd survey moves it little. A survey that surprises starts the mean again, so a change is followed.
"""

from dataclasses import dataclass

import numpy as np

from peer import tuning
from peer.rows import MAX_MAGNITUDE, Array
from peer.training.stack import Stack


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

    def rest(self, nodes: Array) -> Array:
        """The periods until these nodes' next survey, which double as their scaling settles."""
        least = self.surveys[nodes].min(axis=1, where=self.scale[nodes] > 0, initial=tuning.YOUTH)
        return np.minimum(np.exp2(least - 1), tuning.SURVEY_PERIODS)

    def sound(self) -> Array:
        """Which scalings rows could have."""
        limit = 10 * MAX_MAGNITUDE
        possible = (np.abs(self.mean) <= limit) | np.isnan(self.mean) & (self.scale == 0)
        for array in (self.scale, self.surveys):
            possible &= (array >= 0) & (array <= limit)
        return possible.all(axis=1)

    def near(self, other: "Scaling", slack: float) -> Array:
        """Which pairs agree on the columns that both know, as closely as their surveys allow."""
        least = np.minimum(self.scale, other.scale)
        apart = np.abs(self.mean - other.mean) + np.abs(self.scale - other.scale)
        slacks = slack + (tuning.YOUTH / (np.minimum(self.surveys, other.surveys) + 1)) ** 4
        return ~((apart > slacks * least) & (least > 0)).any(axis=1)

    def learn(self, survey: "Scaling") -> None:
        """Take in what a survey has found."""
        moved = np.abs(survey.mean - self.mean) + np.abs(survey.scale - self.scale)
        np.putmask(self.surveys, moved > tuning.SURPRISE * self.scale, 1)
        surveys = (self.surveys + 1) * ((self.scale > 0) | (survey.scale > 0))
        self.blend(survey, 1 / np.maximum(surveys, 1))
        self.surveys = surveys

    def merge(self, other: "Scaling", share: Array) -> None:
        """Move each scaling its share of the way to another."""
        shares = self.blend(other, share[:, None])
        self.surveys += shares * (other.surveys - self.surveys)

    def blend(self, other: "Scaling", shares: Array) -> Array:
        """A column with a scale beats one without, and one with a mean beats one of gaps."""
        if np.count_nonzero(known := self.scale > 0) < known.size or not other.scale.all():
            shares = np.where(known == (other.scale > 0), shares, ~known)
            np.copyto(self.mean, other.mean, where=np.isnan(self.mean) | (shares == 1))
            other = Scaling(
                np.where(np.isnan(other.mean), self.mean, other.mean), other.scale, other.surveys
            )
        self.mean += shares * (other.mean - self.mean)
        self.scale += shares * (other.scale - self.scale)
        return shares
