"""The servers that `benchmarks.serving` measures against: `python -m … NAME PORT [MODEL]`."""

import os
import sys
from collections.abc import Callable
from typing import Any


def bare(port: int) -> None:
    """An aiohttp handler that only reads the body: the most that any node could do."""
    import uvloop
    from aiohttp import web

    async def handle(request: web.Request) -> web.Response:
        await request.read()
        return web.Response(body=b"{}", content_type="application/json")

    app = web.Application()
    app.add_routes([web.post("/predict", handle), web.get("/readyz", handle)])
    loop = uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, loop=loop)


def fastapi(port: int, model_path: str) -> None:
    """The usual way to serve a model, with no thread pool and no log. It answers in columns."""
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Question(BaseModel):
        x: list[float] | dict[str, str] | None = None
        rows: list[list[float]] | None = None

    app = FastAPI()
    answer = (_onnx if model_path.endswith(".onnx") else _sklearn)(model_path)

    @app.post("/predict")
    async def predict(question: Question) -> dict[str, list[float]]:
        x = question.x
        rows = question.rows or (list(x.values()) if isinstance(x, dict) else [x])
        return answer(rows)

    @app.get("/readyz")
    async def ready() -> bool:
        return True

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning", loop="uvloop")


def _onnx(path: str) -> Callable[[Any], dict[str, list[float]]]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or it reports to its maker.
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    (matrix,) = (each.name for each in session.get_inputs())

    def answer(rows: Any) -> dict[str, list[float]]:
        labels, scores = session.run(None, {matrix: np.array(rows, np.float64)})
        return {"labels": labels.tolist(), "scores": scores.tolist()}

    return answer


def _sklearn(path: str) -> Callable[[Any], dict[str, list[float]]]:
    import joblib

    model = joblib.load(path)
    return lambda rows: {"labels": model.predict(rows).tolist()}


if __name__ == "__main__":
    name, port, *rest = sys.argv[1:]
    {"bare": bare, "fastapi": fastapi}[name](int(port), *rest)
