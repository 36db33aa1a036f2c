"""Why a message is refused, and what an operator can do about it."""

from enum import StrEnum


class Reason(StrEnum):
    """The word that goes into the HTTP response and the metrics."""

    KEY = "key"
    LIST = "list"
    MEMBER = "member"
    STRANGER = "stranger"
    IDENTITY = "identity"
    STALE = "stale"
    VERSION = "version"
    CLUSTER = "cluster"
    SCHEMA = "schema"
    GENERATION = "generation"
    SIZE = "size"
    MALFORMED = "malformed"


ADVICE = {
    Reason.KEY: "the keys differ; give every node the same key file",
    Reason.LIST: "one side has a list of members and the other has none; "
    "give every node the same configuration",
    Reason.MEMBER: "the caller is not on the other side's list of members",
    Reason.STRANGER: "the node that answered is not on the caller's list of members",
    Reason.IDENTITY: "it was not sealed by the member that it names, or not for this one",
    Reason.STALE: "a request was a replay, or the first since this node restarted",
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
    """A message that is not for this cluster. `member` names the other side, if that is known."""

    def __init__(self, reason: Reason, member: str = "") -> None:
        super().__init__(ADVICE[reason])
        self.reason, self.member = reason, member
