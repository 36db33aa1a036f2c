"""Who may take part: whoever has the cluster's key, or the members that the config names."""

import logging
from typing import Any

from peer.config import Config, read_keys
from peer.config.members import public_keys, read_identity
from peer.daemon.budget import follow_keys
from peer.daemon.folder import Folder
from peer.daemon.settings import Settings
from peer.errors import InputError
from sampler.members import Roster, spell
from sampler.sealing import fingerprint
from sampler.service import Service
from sampler.sums import Cipher, MemberCipher, X25519Cipher

log = logging.getLogger(__name__)


class Access:
    """A node's keys, read at the start and again whenever their files change."""

    keys: list[bytes] | Roster

    def __init__(self, settings: Settings, config: Config) -> None:
        self._settings, self._members = settings, dict(config.members or {})
        path, identity = settings.config, settings.identity
        if config.members is None:
            if identity:
                raise InputError(f"--identity needs a list of members, and {path} has none")
            self.keys = read_keys(settings.key_file)
            return
        if not identity:
            raise InputError(
                f"{path} lists members: give --identity FILE, from `gossiplearn identity -o FILE`"
            )
        self._private_key = read_identity(identity)
        self.keys = Roster(self._private_key, public_keys(config.members))
        if not self.keys.is_listed:
            raise InputError(
                f"{identity} is not a member: it was removed, or the members in {path} "
                f'need a line such as name = "{spell(self.keys.public_key)}"'
            )
        log.info("This is the member %s", self.keys.name(self.keys.id))
        if settings.nodes > 1:
            log.warning("A named member is one node, so all of its rows go to one despite --nodes")

    @property
    def nodes(self) -> int:
        """How many nodes to run."""
        return 1 if isinstance(self.keys, Roster) else self._settings.nodes

    @property
    def secrets(self) -> list[bytes]:
        """The keys that guard a privacy budget. A member may have run under the cluster's."""
        if not isinstance(self.keys, Roster):
            return self.keys
        key_file = self._settings.key_file
        return [self._private_key, *(read_keys(key_file) if key_file.exists() else ())]

    def cipher(self, min_batch: int) -> Cipher:
        """For secure sums."""
        keys = self.keys
        return MemberCipher(keys, min_batch) if isinstance(keys, Roster) else X25519Cipher()

    def status(self, service: Service) -> dict[str, Any]:
        """Its part of /status."""
        keys = self.keys
        status = {
            "address": str(service.address) if service.address else None,
            "dials_only": service.reach.dials_only,
            "guests": service.guests(),
        }
        if not isinstance(keys, Roster):
            return status | {"keys": [fingerprint(key) for key in keys]}
        named = {"member": keys.name(keys.id), "members": sorted(self._members)}
        return status | named | {"removed": service.removal or None, "keys": []}

    def reload_keys(self, service: Service, folder: Folder | None) -> None:
        """Read the key file again, if it is in use."""
        if isinstance(self.keys, Roster):
            return
        if (keys := read_keys(self._settings.key_file)) != self.keys:
            if folder and self._settings.epsilon is not None:
                follow_keys(folder, self.keys, keys)
            self.keys = keys
            service.use_keys(keys)
            log.info("The keys are now %s; the first seals", ", ".join(map(fingerprint, keys)))

    def use_members(self, config: Config) -> None:
        """Go on with this config's list."""
        members = dict(config.members or {})
        if bool(members) != bool(self._members):
            change = "gained" if members else "lost"
            raise InputError(
                f"{self._settings.config} has {change} its list of members, which takes a restart"
            )
        if isinstance(self.keys, Roster) and members != self._members:
            self.keys.update(public_keys(members))
            for name, _ in sorted(self._members.items() - members.items()):
                log.info("Removed the member %s", name)
            for name, _ in sorted(members.items() - self._members.items()):
                log.info("Added the member %s", name)
            self._members = members
