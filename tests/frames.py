"""A generated data frame with every kind of column."""

import numpy as np
import pandas as pd


def customers(count, seed=0):
    """Those leave who are on the plan Basic, pay much, or write "Cancel"."""
    rng = np.random.default_rng(seed)
    plan, bill = rng.choice(["Basic", "Plus", "Gold"], count), rng.normal(500, 100, count)
    angry = rng.random(count) < 0.3
    words = rng.choice(
        ["please", "call", "me", "about", "my", "order", "today", "soon"], (count, 5)
    )
    leaves = 2 * (plan == "Basic") + (bill - 500) / 50 + 2 * angry > 1.3
    columns = {
        "bill": np.where(rng.random(count) < 0.03, np.nan, bill),
        "plan": pd.Categorical(plan),
        "note": [" ".join(w) + " Cancel" * int(a) for w, a in zip(words, angry, strict=True)],
        "since": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(999, size=count), "D"),
        "left": np.where(leaves, "yes", "no"),
    }
    return pd.DataFrame(columns)
