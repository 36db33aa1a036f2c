"""A real node draws noise that nobody can predict. In a test's own process it is seeded."""

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    """Generators without a seed still differ from each other, but not from run to run."""
    default_rng, seeds = np.random.default_rng, np.random.SeedSequence(0)

    def seeded(seed=None):
        return default_rng(seeds.spawn(1)[0] if seed is None else seed)

    monkeypatch.setattr(np.random, "default_rng", seeded)
