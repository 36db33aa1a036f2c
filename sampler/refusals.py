"""Why a message is refused, and what an operator can do about it."""

from enum import StrEnum


class Reason(StrEnum):
    """The word that goes into the HTTP response and the metrics."""

    KEY = "key"
    VERSION = "version"
    CLUSTER = "cluster"
    SCHEMA = "schema"
    GENERATION = "generation"
    SIZE = "size"
    MALFORMED = "malformed"


ADVICE = {
    Reason.KEY: "the keys differ; give every node the same key file",
    Reason.VERSION: "the protocol versions differ; run the same release everywhere",
    Reason.CLUSTER: "the cluster names differ; check the join addresses and the configuration",
    Reason.SCHEMA: "the columns, the learner or its settings differ; "
    "give every node the same configuration",
    Reason.GENERATION: "the generations differ, so views pass and models do not; "
    "this ends when every node has the same configuration",
    Reason.SIZE: "a message was larger than the protocol allows",
    Reason.MALFORMED: "a message was damaged, or was no gossip; check the port",
}


class Refused(Exception):
    """A message that is not for this cluster."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(ADVICE[reason])
        self.reason = reason
