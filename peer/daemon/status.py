"""What a node says of itself."""

from dataclasses import dataclass
from typing import Any

from peer.daemon.access import Access
from peer.daemon.current import Current
from peer.daemon.site import Site
from peer.gossip import advice
from sampler.service import Service


@dataclass(frozen=True)
class Status:
    """Of the process, and of the first node that it hosts."""

    current: Current
    service: Service
    access: Access
    site: Site

    @property
    def healthy(self) -> bool:
        """Whether the timer ticks, and no loop has crashed."""
        return self.service.timer.is_ticking and self.service.tasks.error is None

    @property
    def is_ready(self) -> bool:
        """Whether it is still a member, and its first node's model is worth asking."""
        return self.current.nodes.is_settled(0) and not self.service.removal

    def describe(self) -> dict[str, Any]:
        """As /status gives it."""
        config, nodes, view = self.current.config, self.current.nodes, self.service.peers()
        return {
            "id": self.current.id,
            "cluster": config.name,
            "learner": config.learner,
            "schema": config.fingerprint.hex(),
            "generation": config.generation,
            **self.access.status(self.service),
            "nodes": nodes.count,
            "period": self.service.timer.period,
            "cycles": self.service.timer.cycles,
            "ready": self.is_ready,
            "not_ready": advice.on_readiness(nodes, 0, config.min_batch),
            "peers": len(view),
            "view": view,
            "model_age": int(nodes.ages[0]),
            "queue": len(next(iter(nodes.queue_of(0).values()))),
            "agreement": nodes.agreement,
            "min_batch": config.min_batch,
            "waiting": advice.on_waiting(nodes, config.min_batch),
            "sums_spoiled": nodes.spoiled,
            "quality": advice.quality_of(nodes, config.schema.class_names),
            "site_disagrees": self.site.disagrees,
        }
