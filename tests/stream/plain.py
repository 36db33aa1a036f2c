"""The published algorithms as plain loops, and data to try them on."""

import numpy as np


def windows(count, length, slide):
    """The row numbers of each window, the last of which may be partial."""
    found = []
    while (found[-1].stop if found else 0) < count:
        start = len(found) * slide
        found.append(range(start, min(start + length, count)))
    return found


def rounds(lengths, length, slide, every):
    """For each all-reduce, each worker's windows since the one before."""
    cut = [windows(count, length, slide) for count in lengths]
    for at in range(0, max(map(len, cut)), every):
        yield [own[at : at + every] for own in cut]


def svm(shares, length, slide, passes, alpha, cost, every=1):
    """Shares are (x, signs) for each worker."""
    agreed = np.zeros(shares[0][0].shape[1])
    for turn in rounds([len(x) for x, _ in shares], length, slide, every):
        models = []
        for (x, y), own in zip(shares, turn, strict=True):
            w = agreed
            for i in (i for window in own for _ in range(passes) for i in window):
                w = w - alpha * (w - cost * y[i] * x[i] if y[i] * (w @ x[i]) < 1 else w)
            models += [w] * bool(own)
        agreed = np.mean(models, axis=0)
    return agreed


def kmeans(shares, k, length, slide):
    """The first k rows, taken from the workers in turn, are the centroids."""
    seeds = sorted((i, rank) for rank, x in enumerate(shares) for i in range(len(x)))[:k]
    centroids, counts = np.array([shares[rank][i] for i, rank in seeds]), np.ones(k)
    for turn in rounds(list(map(len, shares)), length, slide, 1):
        sums, added = centroids * counts[:, None], np.zeros(k)
        for rank, (x, own) in enumerate(zip(shares, turn, strict=True)):
            moved, seen = centroids.copy(), counts.copy()
            for i in (i for window in own for i in window if (i, rank) not in seeds):
                nearest = ((moved - x[i]) ** 2).sum(axis=1).argmin()
                moved[nearest] += (x[i] - moved[nearest]) / (seen[nearest] + 1)
                seen[nearest] += 1
                sums[nearest] += x[i]
                added[nearest] += 1
        counts = counts + added
        centroids = sums / counts[:, None]
    return centroids


def halves(count, seed=0, columns=5):
    """Two classes, ±1, that a plane splits but for some noise: the best error is about 0.04."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, columns))
    return x, np.where(x.mean(axis=1) * columns**0.5 + rng.normal(0, 0.12, count) > 0.3, 1, -1)


def blobs(each, seed=0):
    """Nine round clusters of unit variance on a grid, one after another, and their numbers."""
    numbers = np.repeat(np.arange(9), each)
    centres = 8.0 * np.column_stack(np.divmod(numbers, 3))
    return centres + np.random.default_rng(seed).normal(size=centres.shape), numbers


def inertia(x, centroids):
    return ((x[:, None] - centroids) ** 2).sum(axis=2).min(axis=1).sum()


def write_csv(path, x, y):
    np.savetxt(path, np.column_stack([x, y]), "%.6g", ",")
    return str(path)


def rare(count, share, seed=0):
    """Two round classes, ±1, of which the best balanced rule finds 93% each."""
    rng = np.random.default_rng(seed)
    y = np.where(rng.permutation(count) < share * count, 1, -1)
    return rng.normal(size=(count, 4)) + 0.75 * y[:, None], y


def recalls(model):
    """Of a model of `rare` rows."""
    x, y = rare(4000, 0.5, seed=1)
    return np.array([np.mean(model.predict(x[y == label]) == label) for label in (-1, 1)])
