"""A running Flink cluster, through its JobManager's REST API."""

import re
import time
from http.client import HTTPConnection, HTTPException
from typing import Any

import orjson

from peer.errors import InputError, RunError

HEARTBEAT_TIMEOUT_SECONDS = 30
"""A job whose client is silent for so long is cancelled, and gives up its slots."""

_ANSWER_SECONDS, _POLL_SECONDS = 20, 0.2
_OVER = ("FINISHED", "FAILED", "CANCELED")


class Cluster:
    """The cluster whose REST port is at HOST:PORT."""

    def __init__(self, address: str) -> None:
        found = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", address)
        if not found or not 0 < int(found[2]) < 1 << 16:
            raise InputError(f"--jobmanager takes HOST:PORT, as in localhost:8081, not {address}")
        self.host, self.port, self._address = found[1].strip("[]"), int(found[2]), address

    def require_slots(self, wanted: int) -> None:
        """Fail now, where Flink would wait for minutes."""
        if (slots := self._ask("GET", "/overview")["slots-total"]) < wanted:
            raise RunError(
                f"the cluster at {self._address} has {slots} slot(s), and a parallelism of "
                f"{wanted} needs as many"
            )

    def cancel(self, name: str) -> None:
        """End any job of this name, and wait until it has ended."""
        for job in self._running(name):
            self._ask("PATCH", f"/jobs/{job}?mode=cancel")
        while self._running(name):
            time.sleep(_POLL_SECONDS)

    def heartbeat(self, name: str) -> None:
        """Say that the client of the job with this name is still there."""
        body = {"expiredTimestamp": int(1000 * (time.time() + HEARTBEAT_TIMEOUT_SECONDS))}
        for job in self._running(name):
            self._ask("PATCH", f"/jobs/{job}/clientHeartbeat", body)

    def _running(self, name: str) -> list[str]:
        jobs = self._ask("GET", "/jobs/overview")["jobs"]
        return [job["jid"] for job in jobs if job["name"] == name and job["state"] not in _OVER]

    def _ask(self, method: str, path: str, body: Any = None) -> Any:
        connection = HTTPConnection(self.host, self.port, timeout=_ANSWER_SECONDS)
        try:
            connection.request(method, path, body and orjson.dumps(body))
            response = connection.getresponse()
            if method == "GET" and response.status != 200:  # A PATCH may find its job just ended.
                raise HTTPException(f"{path} gives status {response.status}")
            return orjson.loads(response.read())
        except (OSError, HTTPException, orjson.JSONDecodeError) as error:
            raise RunError(
                f"no JobManager answers at {self._address} ({error}): name its REST port, "
                "which is 8081 by default"
            ) from None
        finally:
            connection.close()
