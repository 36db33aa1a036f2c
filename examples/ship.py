"""Ship a model as ONNX. The second half needs only numpy and onnxruntime."""

import numpy as np
import onnxruntime
import polars as pl

import peer

rng = np.random.default_rng(0)
bill, plan = rng.normal(50, 10, 1000), rng.choice(["basic", "gold"], 1000)
outcome = np.where(bill + 20 * (plan == "basic") > 60, "leaves", "stays")
customers = pl.DataFrame({"bill": bill, "plan": plan})

model = peer.simulate(customers, outcome, nodes=5, cycles=60).model
peer.export_onnx(model, "churn.onnx", values=customers)

session = onnxruntime.InferenceSession("churn.onnx")
rows = {"bill": np.array([55.0, 45.0]), "plan": np.array(["basic", "gold"])}
print(*session.run(["label"], rows)[0])
