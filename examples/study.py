"""A study, cell by cell as in a notebook: what do lost messages cost, and what was learnt?"""

# %%
from sklearn.datasets import load_breast_cancer

import peer

X, y = load_breast_cancer(return_X_y=True, as_frame=True)

# %% Twenty hospitals, on a good network and on one that loses half of all messages.
for drop in (0.5, 0.0):
    result = peer.simulate(X, y, learner="logistic", nodes=20, cycles=60, eval_every=10, drop=drop)
    print(f"drop {drop}: error {result.curve[-1]['voted_error']:.3f}")
result.plot().savefig("curve.png")

# %% The weights in the data's own units, and the reasons for one patient.
weights = peer.weights(result.model)
print(weights.text(6))
weights.plot().savefig("weights.png")
print(peer.explain(result.model, X[:1])[0]["explanation"]["reasons"])
