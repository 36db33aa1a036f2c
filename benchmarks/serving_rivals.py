"""The servers that `benchmarks.serving` measures against: `python -m … NAME PORT [MODEL]`."""

import sys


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
    """The usual way to serve a scikit-learn model, at its fastest: no thread pool and no log."""
    import joblib
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Question(BaseModel):
        x: list[float] | dict[str, str] | None = None
        rows: list[list[float]] | None = None

    app, model = FastAPI(), joblib.load(model_path)

    @app.post("/predict")
    async def predict(question: Question) -> dict[str, list[float]]:
        x = question.x
        rows = question.rows or (list(x.values()) if isinstance(x, dict) else [x])
        return {"labels": model.predict(rows).tolist()}

    @app.get("/readyz")
    async def ready() -> bool:
        return True

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning", loop="uvloop")


if __name__ == "__main__":
    name, port, *rest = sys.argv[1:]
    {"bare": bare, "fastapi": fastapi}[name](int(port), *rest)
