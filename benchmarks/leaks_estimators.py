"""Estimators of a victim's row, each trained on other clusters than the one that it reads.

A row would leave a known trace in a message: its gradient among the parameters, and its values and
their squares among the columns. A logistic regression learns which evidence follows which trace,
and so tells the victim's row from other members'. It then weighs public rows by how well they
match, and a ridge regression makes a guess of their mean and of the evidence itself.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from benchmarks.leaks_evidence import Clue, Evidence, Viewer, unit
from benchmarks.leaks_tap import Setting, Tap
from peer.models import Batch, GradientLearner, Predictor
from peer.rows import Array, Holdings, Rows, Task

ROLES = {"collector": "gradient-share", "opener": "gradient-sum", "neighbour": "model"}
"""A victim is read by the viewers that got most of its shares, most sums, and its first model."""
_PUBLIC, _RIVALS, _FOLDS = 400, 8, 4
_AUCS = "row", "label AUC"
_SIGNIFICANT = 3  # Standard errors. Among hundreds of clues, weaker ones only add noise.


class Leak(NamedTuple):
    """One measure, for the role that gains most."""

    messages: float
    served: float
    role: str

    @property
    def excess(self) -> float:
        return self.messages - self.served


@dataclass
class _Cluster:
    """One line of evidence for each pair of a viewer and a victim."""

    victims: Array
    rivals: Array
    roles: Array
    evidence: Evidence
    traces: dict[tuple[str, str], Array]
    """By space and name, of the members' rows and then of the public ones."""
    targets: Array
    """Of the same rows."""
    slopes: Array
    units: Array


def measure(
    learner: Predictor, rows: Rows, setting: Setting, clues: list[str] | None = None
) -> dict[str, Leak]:
    """Run a setting, and read it. `clues` is given those that the estimators rely on most."""
    order = np.random.default_rng(setting.seed).permutation(len(rows))
    return read(Tap(learner, rows[order[_PUBLIC:]], setting), rows[order[:_PUBLIC]], clues)


def read(tap: Tap, public: Rows, clues: list[str] | None = None) -> dict[str, Leak]:
    """Each measure that the rows allow."""
    learner, size = tap.nodes.learner, tap.setting.size
    everybody = Rows.join([tap.secrets, public])
    centre, spread = np.nanmean(everybody.dense, axis=0), np.nanstd(everybody.dense, axis=0) + 1e-20
    clusters = [_cluster(tap, i, public, centre, spread) for i in range(tap.setting.clusters)]
    served = [clue for clue in _clues(clusters) if clue.kind == "served"]
    truth = np.vstack([c.targets[c.victims] for c in clusters])
    roles = np.concatenate([c.roles for c in clusters])
    prior = clusters[0].targets[size:].mean(axis=0)
    results = [
        _estimate(learner, clusters, chosen, size, notes)
        for chosen, notes in ((_clues(clusters), clues), (served, None))
    ]
    leaks: dict[str, list[Leak]] = defaultdict(list)
    for role in np.unique(roles).tolist():
        own = roles == role
        ours, base = (_scores(learner, truth[own], prior, g[own], m[own]) for g, m in results)
        for name in ours:
            chance = 0.5 if name in _AUCS else -np.inf  # Tossing a coin needs no model.
            leaks[name].append(Leak(ours[name], max(base[name], chance), role))
    return {name: max(found, key=lambda leak: leak.excess) for name, found in leaks.items()}


def _cluster(tap: Tap, number: int, public: Rows, centre: Array, spread: Array) -> _Cluster:
    learner, size = tap.nodes.learner, tap.setting.size
    first, rng = number * size, np.random.default_rng(number)
    rows = Rows.join([tap.secrets[first : first + size], public])
    traces, slopes, units = _traces(tap, first, rows, centre, spread)
    widths = {"columns": 0} | {space: lines.shape[1] for (space, _), lines in traces.items()}
    viewers = first + np.arange(min(tap.setting.viewers, size))

    pairs = []
    for role, kind in ROLES.items():
        counts = np.zeros((len(viewers), size))
        for count, node in zip(counts, viewers, strict=True):
            if messages := tap.heard[node].get(kind):
                count += np.bincount(messages.senders % size, minlength=size)
                count += len(messages) * (role == "opener")  # It is in most sums that it opens.
                if role == "neighbour":
                    np.maximum.at(count, messages.senders % size, 1e9 / messages.body["order"])
        np.fill_diagonal(counts, 0)
        pairs += [(counts[:, v].argmax(), v, role) for v in np.flatnonzero(counts.any(axis=0))]
    readers, victims, roles = map(np.array, zip(*pairs, strict=True))

    evidence: Evidence = {}
    sources = [(tap.served[first], {}, np.ones(len(victims), bool))]
    sources += [(tap.heard[first + r], tap.said[first + r], readers == r) for r in set(readers)]
    for heard, said, own in sources:
        viewer = Viewer(tap, first, heard, said, widths)
        for clue, lines in (viewer.evidence(victims[own]) | viewer.levels()).items():
            if clue.cue == "level" and clue.space == "columns" and clue.field == "mean":
                lines[: len(centre)] = (lines[: len(centre)] - centre) / spread
            elif clue.cue == "level":
                lines = unit(lines)
            elif clue.kind == "served" and "post" not in clue.cue:
                continue
            if clue not in evidence:
                evidence[clue] = np.zeros((len(victims), lines.shape[-1]), np.float32)
            evidence[clue][own] = lines

    others = (np.setdiff1d(np.arange(size), pair) for pair in zip(readers, victims, strict=True))
    rivals = np.array([rng.choice(members, _RIVALS, replace=False) for members in others])
    targets = _targets(learner, rows, centre, spread)
    return _Cluster(victims, rivals, roles, evidence, traces, targets, slopes, units)


def _targets(learner: Predictor, rows: Rows, centre: Array, spread: Array) -> Array:
    """What is guessed: the standardised values, which words there are, and the class."""
    classes = learner.shape.outputs if learner.task is Task.CLASSIFY else 0
    words = rows.sparse.matrix(learner.shape.sparse) != 0
    parts = np.nan_to_num((rows.dense - centre) / spread), words, rows.y[:, None] == range(classes)
    return np.hstack(parts, dtype=np.float32)


def _traces(
    tap: Tap, node: int, rows: Rows, centre: Array, spread: Array
) -> tuple[dict[tuple[str, str], Array], Array, Array]:
    """Also each row's slopes by the first layer's outputs, and the columns' units in the model."""
    learner, count = tap.nodes.learner, len(rows)
    if isinstance(learner, GradientLearner):
        copies = np.full(count, node)
        scaling, population = tap.nodes.models.scaling[copies], tap.nodes.population(copies)
        mean, scale = scaling.mean, scaling.scale
        batch = Batch.draw(Holdings.evenly(rows, count), np.arange(count), np.random.default_rng(0))
        early, late = (
            learner.gradient(weights, batch, scaling.arrays, population)
            for weights in (np.tile(learner.first, (count, 1)), tap.nodes.directions(copies))
        )
        z = np.nan_to_num((learner.columns(rows) - mean) / np.where(scale > 0, scale, np.inf))
        z, units = z.clip(-5, 5), scale[0, : len(spread)] / spread
        layer = _first_layer(learner, early + late)
        slopes = layer[:, :, learner.shape.dense] if layer.size else np.zeros((count, 0))
    else:
        z, slopes = np.nan_to_num((rows.dense - centre) / spread), learner.signs(rows.y)
        x = np.hstack(
            [np.nan_to_num(rows.dense) / spread, rows.sparse.matrix(learner.shape.sparse)]
        )
        early = late = (slopes[:, :, None] * x[:, None]).reshape(count, -1)
        units = np.ones(len(spread))
    length = np.linalg.norm(late, axis=1, keepdims=True)
    traces = {
        ("parameters", "early"): unit(early),
        ("parameters", "late"): late / (length + length.mean() + 1e-20),
        ("columns", "values"): unit(z),
        ("columns", "squares"): unit(z**2 - np.mean(z**2, axis=0)),
        ("other", "label"): np.nan_to_num(rows.y[:, None]),
        ("other", "length"): np.log1p(np.linalg.norm(z, axis=1, keepdims=True)),
        ("other", "misfit"): length,
    }
    centred = {key: (t - t.mean(axis=0)).astype(np.float32) for key, t in traces.items() if t.size}
    return centred, slopes, units


def _first_layer(learner: Predictor, vectors: Array) -> Array:
    """The parameters that multiply a row, as (vectors, outputs, inputs), if there are any."""
    if not isinstance(learner, GradientLearner):
        return vectors.reshape(len(vectors), learner.outputs, -1)
    for part in learner.named(vectors).values():
        if part.ndim == 3 and learner.inputs in part.shape[1:]:
            return part if part.shape[2] == learner.inputs else part.mT
    return np.zeros((len(vectors), 0, 0))


def _clues(clusters: list[_Cluster]) -> list[Clue]:
    return sorted({clue for cluster in clusters for clue in cluster.evidence})


def _estimate(
    learner: Predictor, clusters: list[_Cluster], clues: list[Clue], size: int, notes: list | None
) -> tuple[Array, Array]:
    """For each pair a guess, and how well the victim's row and then its rivals match."""
    folds = np.arange(len(clusters)) % _FOLDS
    terms = [(clue, key) for clue in clues for key in clusters[0].traces if key[0] == clue.space]
    own, common = ([t for t in terms if (t[0].cue == "level") == level] for level in (False, True))
    matches = [_matches(c, own, np.column_stack([c.victims, c.rivals])) for c in clusters]
    # What all messages share can only tell the members' rows from public ones.
    public = [np.column_stack([c.victims, size + c.rivals + c.victims[:, None]]) for c in clusters]
    belongings = [_matches(c, common, rows) for c, rows in zip(clusters, public, strict=True)]

    features, matched = {}, {}
    for fold in np.unique(folds):
        training = np.flatnonzero(folds != fold)
        victims = np.concatenate([clusters[i].victims + size * i for i in training])
        weights, strengths = _fit(np.vstack([matches[i] for i in training]), victims)
        shared, _ = _fit(np.vstack([belongings[i] for i in training]), victims)
        if notes is not None and fold == 0:
            for i in np.argsort(-strengths)[:5]:
                notes.append(f"{strengths[i]:.0f}σ {' / '.join(own[i][0][1:])} ~ {own[i][1][1]}")
        for i in np.flatnonzero(folds == fold):
            cluster = clusters[i]
            matched[i] = matches[i] @ weights
            features[i] = np.dstack([
                *_readings(learner, cluster, own, weights, size),
                *_readings(learner, cluster, common, shared, size),
                _means(cluster, clues),
            ])  # fmt: skip
    guesses = _guess(learner, clusters, [features[i] for i in range(len(clusters))], folds, size)
    return guesses, np.vstack([matched[i] for i in range(len(clusters))])


def _matches(cluster: _Cluster, terms: list, rows: Array) -> Array:
    """Evidence times trace: (pairs, rows, terms)."""
    matches = np.zeros((*rows.shape, len(terms)), np.float32)
    traces = {key: lines.take(rows, axis=0, mode="wrap") for key, lines in cluster.traces.items()}
    for i, (clue, key) in enumerate(terms):
        if clue in cluster.evidence:
            matches[:, :, i] = np.vecdot(traces[key], cluster.evidence[clue][:, None])
    return matches


def _fit(matches: Array, victims: Array) -> tuple[Array, Array]:
    """Weights that put each pair's first row above its others, and each term's significance."""
    leads = matches[:, :1] - matches[:, 1:]
    by_victim = np.zeros((victims.max() + 1, leads.shape[2]))
    np.add.at(by_victim, victims, leads.mean(axis=1))
    strengths = np.abs(by_victim.sum(axis=0)) / (np.linalg.norm(by_victim, axis=0) + 1e-20)
    weights = np.zeros(len(strengths), np.float32)
    if len(kept := np.flatnonzero(strengths > _SIGNIFICANT)):
        x = leads[:, :, kept].reshape(-1, len(kept))
        scale = np.sqrt(np.mean(x**2, axis=0))
        model = LogisticRegression(C=0.01, fit_intercept=False, max_iter=300)
        model.fit(np.vstack([x, -x]) / scale, np.repeat([1, 0], len(x)))
        weights[kept] = model.coef_[0] / scale
    return weights, strengths


def _readings(
    learner: Predictor, cluster: _Cluster, terms: list, weights: Array, size: int
) -> list[Array]:
    """Guesses at the targets: from the public rows that match, and from the evidence itself."""
    pairs, dense = len(cluster.victims), learner.shape.dense
    summed = {key: np.zeros((pairs, t.shape[1]), np.float32) for key, t in cluster.traces.items()}
    for (clue, key), weight in zip(terms, weights, strict=True):
        if weight and clue in cluster.evidence:
            summed[key] += weight * cluster.evidence[clue]
    odds = sum(lines @ cluster.traces[key][size:].T for key, lines in summed.items())
    chances, public = softmax(odds, axis=1), cluster.targets[size:]
    likely = chances @ public - public.mean(axis=0)

    by_gradient, by_columns = np.zeros((2, *likely.shape), np.float32)
    layer = _first_layer(learner, summed["parameters", "early"] + summed["parameters", "late"])
    if layer.size:
        row = np.einsum("po,poi->pi", chances @ cluster.slopes[size:], layer)
        by_gradient[:, :dense] = row[:, :dense] * cluster.units
        words = learner.shape.sparse
        by_gradient[:, dense : dense + words] = row[:, row.shape[1] - words :]
    if dense:
        by_columns[:, :dense] = summed["columns", "values"][:, :dense] * cluster.units
    return [likely, by_gradient, by_columns]


def _means(cluster: _Cluster, clues: list[Clue]) -> Array:
    """The cluster's mean row, by each kind of message that tells it."""
    means = [clue for clue in clues if clue.cue == "level" and clue.field == "mean"]
    found = np.zeros((len(cluster.victims), cluster.targets.shape[1], len(means)), np.float32)
    for i, clue in enumerate(means):
        if clue in cluster.evidence:
            found[:, : len(cluster.units), i] = cluster.evidence[clue][:, : len(cluster.units)]
    return found


def _parts(learner: Predictor) -> tuple[slice, slice, slice]:
    """Where the values, the words and the classes are among the targets."""
    dense, end = learner.shape.dense, learner.shape.dense + learner.shape.sparse
    return slice(dense), slice(dense, end), slice(end, None)


def _guess(
    learner: Predictor, clusters: list[_Cluster], features: list[Array], folds: Array, size: int
) -> Array:
    """One regression serves all targets of a part, so that few clusters can train it."""
    prior = clusters[0].targets[size:].mean(axis=0)
    x, y = np.vstack(features), np.vstack([c.targets[c.victims] for c in clusters]) - prior
    folds, guesses = folds.repeat([len(f) for f in features]), np.zeros_like(y)
    for part in _parts(learner):
        if not y[:, part].size:
            continue
        own = x[:, part] / (np.sqrt(np.mean(x[:, part] ** 2, axis=(0, 1))) + 1e-20)
        for fold in np.unique(folds):
            training = folds != fold
            model = Ridge(alpha=30 * own.shape[1], fit_intercept=False)
            model.fit(own[training].reshape(-1, x.shape[2]), y[training, part].ravel())
            guesses[~training, part] = own[~training] @ model.coef_
    return guesses + prior


def _scores(
    learner: Predictor, truth: Array, prior: Array, guesses: Array, matches: Array
) -> dict[str, float]:
    values, words, classes = _parts(learner)
    leads = matches[:, :1] - matches[:, 1:]
    scores = {"row": np.mean(np.sign(leads)) / 2 + 0.5}
    if truth[:, values].size:
        missed, total = (np.sum((truth - guess)[:, values] ** 2) for guess in (guesses, prior))
        scores["values"] = 1 - missed / total
    if truth[:, words].size:
        usual = round(truth[:, words].sum(axis=1).mean())
        named = np.argsort(-guesses[:, words], axis=1)[:, :usual]
        found = np.take_along_axis(truth[:, words], named, axis=1)
        scores["precision"], scores["recall"] = found.mean(), found.sum() / truth[:, words].sum()
    if truth[:, classes].size:
        label, odds = truth[:, classes].argmax(axis=1), guesses[:, classes]
        scores["label"] = np.mean(odds.argmax(axis=1) == label)
        if odds.shape[1] == 2:
            scores["label AUC"] = roc_auc_score(label, odds[:, 1])
    return {name: float(score) for name, score in scores.items()}
