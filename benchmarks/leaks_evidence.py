"""What sets a victim apart in all that one viewer has seen.

A cue says which members a message may have to do with: its sender, the viewer's view, or those who
gave to a sum that the viewer has just collected. Every field of every kind of message is regressed
on every cue, and the victim's coefficients are the evidence.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from benchmarks.leaks_tap import NOTES, Seen, Tap
from peer.rows import Array
from peer.training import bfloat
from sampler.messages import Ids, Messages

# Early gradients are long and late ones are many, so each span of cycles is evidence of its own.
_SPANS = (0, 12, 100, np.inf)
_LAGS = 3
_BESIDE = 4  # A sum has at most so many counts after its gradient.


class Clue(NamedTuple):
    """Where a piece of evidence comes from."""

    space: str
    """Its numbers stand for the "parameters" or the "columns", or it is one "other" number."""
    kind: str
    field: str
    cue: str


Evidence = dict[Clue, Array]
"""One line for each victim."""


class Viewer:
    """One member, with what it `heard` and `said`. Members are numbered within the cluster."""

    def __init__(self, tap: Tap, node: int, heard: Seen, said: Seen, widths: dict[str, int]):
        self._size = size = tap.setting.size
        self._heard, self._said, self._widths = heard, said, widths
        first = node - node % size
        self._posted = tap.posted[first : first + size] if tap.setting.window > 1 else None
        self._sums = {
            kind: (sums, self._givers(sums, heard[kind.replace("-sum", "-share")]))
            for kind, sums in said.items()
            if kind.endswith("-sum")
        }

    def evidence(self, victims: Ids) -> Evidence:
        """From every field."""
        found: Evidence = {}
        for kind, messages in self._heard.items():
            sent = self._marks(messages.senders).T[victims]
            fields = dict(self._fields(messages))
            for (space, name), values in fields.items():
                if space == "other":
                    mean = sent @ (values - values.mean()) / (sent.sum(axis=1)[:, None] + 1)
                    found[Clue(space, kind, name, "sent")] = mean
                else:
                    first = values[sent.argmax(axis=1)] * sent.any(axis=1)[:, None]
                    found[Clue(space, kind, name, "first")] = unit(
                        first / (values.std(axis=0) + 1e-9)
                    )
            news = {
                key: _news(values, self._own(messages, key))
                for key, values in fields.items()
                if key[0] != "other"
            }
            for cue, which, weights in self._regressions(messages, victims) if news else ():
                for (space, name), values in news.items():
                    found[Clue(space, kind, name, cue)] = weights @ values[which]
        return found

    def levels(self) -> Evidence:
        """What all messages have in common, and so says something of every member."""
        return {
            Clue(space, kind, name, "level"): values[len(values) // 2 :].mean(axis=0)
            for kind, messages in self._heard.items()
            for (space, name), values in self._fields(messages)
            if space != "other"
        }

    def _fields(self, messages: Messages) -> Iterator[tuple[tuple[str, str], Array]]:
        """A field's width says what it stands for, whatever its name."""
        parameters, columns = self._widths["parameters"], self._widths["columns"]
        for name, array in messages.body.items():
            if name in NOTES or not array.size:
                continue
            values = array.reshape(len(array), -1)
            width = values.shape[1]
            if values.dtype == np.uint16 and width > 1:
                values = bfloat.widen(values)
            values = np.nan_to_num(values.astype(np.float32), copy=False)
            if 0 <= width - parameters <= _BESIDE * (name == "vector"):
                yield ("parameters", name), values[:, :parameters]
                if width == columns:
                    yield ("columns", name), values
            elif width == columns:
                yield ("columns", name), values
            elif array.ndim == 3 and array.shape[2] == columns:  # Points, such as centroids.
                yield ("columns", "mean"), array.mean(axis=1, dtype=np.float32)
            elif columns and name == "vector":  # Some digits for each column.
                blocks = values[:, : width - width % columns].reshape(len(values), columns, -1)
                yield ("columns", name), np.log1p(np.abs(blocks)).mean(axis=2)
            else:
                yield ("other", name), np.arcsinh(values).mean(axis=1, keepdims=True)

    def _own(self, messages: Messages, key: tuple[str, str]) -> list[Array]:
        """The same field of the model that the viewer had last sent."""
        if messages.kind != "model" or "model" not in self._said:
            return []
        own = self._said["model"]
        field = Messages(own.kind, own.senders, own.receivers, {key[1]: own.body[key[1]]})
        return [dict(self._fields(field))[key][np.maximum(_last(own, messages), 0)]]

    def _regressions(self, messages: Messages, victims: Ids) -> Iterator[tuple[str, Array, Array]]:
        """For each cue, some messages and the weights that make coefficients of their fields."""
        time = messages.body["time"]
        if self._posted is None:
            for cue, valid, marks in self._cues(messages):
                for start, end in pairwise(_SPANS):
                    if len(which := np.flatnonzero(valid & (time > start) & (time <= end))) > 1:
                        yield f"{cue}, after {start}", which, _ridge(marks[which], victims)
            return
        since = time[:, None] - self._posted
        for start, end in pairwise((0, 2, 6, 20)):
            marks = ((since > start) & (since <= end)).astype(np.float32)
            if len(which := np.flatnonzero(time > _SPANS[1])) > 1:
                yield f"{start} after the post", which, _ridge(marks[which], victims)
        for cue, valid, marks in self._cues(messages):
            if len(which := np.flatnonzero(valid & (time > _SPANS[1]))) > 1:
                changes = np.hstack([marks * (since > 0), marks])
                yield f"{cue}, since the post", which, _ridge(changes[which], victims)

    def _cues(self, messages: Messages) -> Iterator[tuple[str, Array, Array]]:
        """Each cue's name, the messages that it applies to, and the members that it marks."""
        if messages.kind == "served":
            return
        always = np.ones(len(messages), bool)
        yield "sent", always, self._marks(messages.senders)
        yield "in view", always, self._marks(messages.body["view"])
        if calls := self._heard.get("call"):
            last = _last(calls, messages)
            yield "called", last >= 0, self._marks(calls.senders[last])
        for kind, (sums, givers) in self._sums.items():
            last = _last(sums, messages)
            lag = np.where(last >= 0, messages.body["time"] - sums.body["time"][last], np.inf)
            if kind == f"{messages.kind}-sum":
                yield "gave", (lag == 0) & (messages.senders == sums.receivers[last]), givers[last]
            elif messages.kind == "model":
                yield f"gave to {kind}", lag <= 1, givers[last]
                earlier = _last(sums, messages, wait=1)
                lag = messages.body["time"] - sums.body["time"][earlier]
                yield f"had given to {kind}", (earlier >= 0) & (lag <= 3), givers[earlier]

    def _givers(self, sums: Messages, shares: Messages) -> Array:
        """Who is in each sum: those whose share for its opener came since the last sum."""
        givers = np.zeros((len(sums), self._size), np.float32)
        into = np.minimum(_last(sums, shares) + 1, len(sums) - 1)
        taken = shares.body["peers"][:, 0] == sums.receivers[into]
        taken &= shares.body["order"] < sums.body["order"][into]
        givers[into[taken], shares.senders[taken] % self._size] = 1
        return givers

    def _marks(self, ids: Ids) -> Array:
        ids = ids.reshape(len(ids), -1)
        marks = np.zeros((len(ids), self._size + 1), np.float32)
        np.put_along_axis(marks, np.where(ids < 0, self._size, ids % self._size), 1, axis=1)
        return marks[:, :-1]


def unit(lines: Array) -> Array:
    """Each line with a length of 1, or 0."""
    return lines / np.maximum(np.linalg.norm(lines, axis=-1, keepdims=True), 1e-20)


def _last(earlier: Messages, messages: Messages, wait: float = 0) -> Array:
    """For each message, the last of the others that came before it, or −1."""
    note = "time" if wait else "order"
    return np.searchsorted(earlier.body[note], messages.body[note] - wait) - 1


def _news(values: Array, known: list[Array]) -> Array:
    """What neither the messages before nor the `known` arrays foretell, in units of its spread."""
    centre, spread = values.mean(axis=0), values.std(axis=0)
    spread[spread == 0] = np.inf
    values, *known = (((array - centre) / spread).clip(-100, 100) for array in (values, *known))
    if len(values) > 4 * _LAGS:
        steps = np.arange(len(values))
        known += [values[np.maximum(steps - lag, 0)] for lag in range(1, _LAGS + 1)]
        basis = np.stack(known).reshape(len(known), -1)
        fit = np.linalg.lstsq(basis @ basis.T, basis @ values.ravel())[0]
        values = values - (fit @ basis).reshape(values.shape)
    return values / (values.std(axis=0) + 1e-6)


def _ridge(marks: Array, victims: Ids) -> Array:
    """Weights for the victims' coefficients, in standard errors so that sure ones count more."""
    marks = marks - marks.mean(axis=0)
    if len(marks) < marks.shape[1]:
        gram = marks @ marks.T + np.eye(len(marks), dtype=np.float32)
        return unit(np.linalg.solve(gram, marks[:, victims]).T)
    eye = np.eye(marks.shape[1], dtype=np.float32)
    return unit(np.linalg.solve(marks.T @ marks + eye, eye[:, victims]).T @ marks.T)
