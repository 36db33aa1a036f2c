"""The public data sets, and what scikit-learn makes of their pooled rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from peer.data import Dataset, load
from peer.rows import Rows

FILES = {
    "SpamBase, authors' split": ("paper/spambase/train.dat", "paper/spambase/test.dat"),
    "Reuters": ("paper/reuters/train.dat", "paper/reuters/test.dat"),
    "SpamBase": ("spambase/spambase.data", None),
    "banknote": ("banknote/banknote_authentication.csv", None),
    "wine": ("winequality/winequality-white.csv", None),
    "pendigits": ("pendigits/pendigits.tra", "pendigits/pendigits.tes"),
    "ijcnn1": ("ijcnn1/ijcnn1.trn.bz2", "ijcnn1/ijcnn1.tst.bz2"),
    "SMS": ("sms_spam/SMSSpamCollection", None),
    "adult": ("adult/adult-train.csv", None),
    "S1": ("s1/s1.data.gz", None),
}


def dataset(data: Path, name: str, **options: Any) -> Dataset:
    """A set with no test file has a fifth held out. Wine's classes are quality above 5, or not."""
    train, test = FILES[name]
    label = "1" if name == "SMS" else None
    found = load(data / train, test=test and data / test, label=label, **options)
    if name != "wine" or options:
        return found
    good = np.array(found.config.schema.classes) > 5
    config = replace(found.config, schema=replace(found.config.schema, classes=(0, 1)))
    parts = (replace(r, y=good[r.y.astype(int)].astype(float)) for r in (found.train, found.test))
    return Dataset(config, *parts)


def standardised(model: Any) -> Any:
    return make_pipeline(StandardScaler(), model)


def central_error(found: Dataset) -> float:
    """Standardised logistic regression, or LinearSVC for text, on the same features."""
    dense = found.train.dense.size
    model = standardised(LogisticRegression(max_iter=2000)) if dense else LinearSVC()
    model.fit(_matrix(found, found.train), found.train.y)
    return 1 - model.score(_matrix(found, found.test), found.test.y)


def _matrix(found: Dataset, rows: Rows) -> Any:
    shape = len(rows), found.config.make_learner().shape.sparse
    hashed = sparse.csr_array(
        (rows.sparse.values, rows.sparse.indices, rows.sparse.bounds.astype(np.int32)), shape
    )
    return np.column_stack([rows.dense, hashed.toarray()]) if rows.dense.size else hashed
