"""A running node: the gossip service, the API and the state, put together."""

import asyncio
import logging
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np

from peer.daemon import changing, state
from peer.daemon.access import Access
from peer.daemon.api import Api, Uploads
from peer.daemon.budget import perturb_once
from peer.daemon.current import Current
from peer.daemon.folder import Folder
from peer.daemon.metrics import Metrics
from peer.daemon.reloading import POLL_SECONDS, Watch
from peer.daemon.samples import Samples
from peer.daemon.scores import Scores
from peer.daemon.settings import Settings
from peer.daemon.site import Site
from peer.daemon.status import Status
from peer.daemon.system import check_platform
from peer.daemon.tallies import Tallies
from peer.data import Config, parse_rows, read_rows
from peer.data.privacy import check_privacy, privatise
from peer.errors import InputError, RunError
from peer.gossip import Nodes, Options, advice, make_nodes
from peer.gossip.carrying import carry
from peer.rows import Holdings, Rows
from sampler.addresses import Address
from sampler.listener import ListenError
from sampler.service import Service
from sampler.timer import Gate
from sampler.transport import Transport
from sampler.views import Views
from sampler.wire import Membership

log = logging.getLogger(__name__)


class Node:
    """Gossips and serves while its `async with` lasts.

        async with Node(Settings("cluster.toml", data="rows.csv", join=["seed"])) as node:
            await node.wait()

    `holdings`, with a share for each hosted node, and `test` stand in for the settings' files.
    Given so, rows can be perturbed without a state folder, and each start then spends ε anew.
    """

    current: Current
    service: Service
    metrics: Metrics
    samples: Samples
    scores: Scores
    api: Api
    api_address: Address

    def __init__(
        self,
        settings: Settings,
        *,
        holdings: Holdings | None = None,
        test: Rows | None = None,
        gate: Gate | None = None,
        transport: Transport | None = None,
    ) -> None:
        check_platform()
        self.settings = settings
        self._watches = [
            Watch(settings.key_file, lambda: self._access.reload_keys(self.service, self._folder)),
            Watch(settings.config, self._reload_config),
        ]
        config = Config.load(settings.config)
        self._access = Access(settings, config)
        if settings.epsilon is not None:
            check_privacy(config, settings.epsilon)
            if settings.state is None and holdings is None:
                raise InputError("--epsilon needs --state, or each restart would spend it again")
        if holdings is None:
            holdings = self._read_holdings(config)
        if settings.test is not None:
            test = read_rows(settings.test, config, settings.reading)
        self._given = config, holdings, test
        self._gate, self._transport = gate, transport
        self.site = Site()
        self._keeper: state.Keeper | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            self._folder = folder = Folder(self.settings.state) if self.settings.state else None
            if folder:
                stack.callback(folder.close)
            self._assemble(folder)
            if self._keeper:
                stack.push_async_callback(self._keeper.close)
                await self.persist()
            else:
                stack.callback(self.samples.log_losses)
            await self._listen(stack)
            for loop in (self.samples, *self._watches, self._keeper):
                if loop:
                    self.service.tasks.start(loop.run())
            self.service.tasks.start(self._look_after())
            if exposure := advice.on_exposure(self.config.learner, self.nodes.learner):
                log.warning("%s", exposure)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._stack.aclose()

    async def wait(self) -> NoReturn:
        """Wait for ever, or raise the error that has stopped one of the node's loops."""
        await self.service.tasks.watch()

    @property
    def id(self) -> str:
        """Drawn at the first start, and kept in the state."""
        return self.current.id

    @property
    def config(self) -> Config:
        """The cluster's config, as last read."""
        return self.current.config

    @property
    def nodes(self) -> Nodes:
        """The core. A reset replaces it."""
        return self.current.nodes

    @property
    def healthy(self) -> bool:
        """What /healthz says."""
        return self._status.healthy

    @property
    def is_ready(self) -> bool:
        """What /readyz says."""
        return self._status.is_ready

    def peers(self) -> list[str]:
        """The view of the first hosted node."""
        return self.service.peers()

    def status(self) -> dict[str, Any]:
        """The state of the first hosted node, as /status gives it."""
        return self._status.describe()

    async def persist(self) -> None:
        """Return once the state is on disk, if it is kept. Raises RunError if it cannot be."""
        if self._keeper:
            await self._keeper.save()

    def reload(self) -> None:
        """Read the key file and the config again now, without waiting to notice a change."""
        for watch in self._watches:
            watch.reload()

    def _read_holdings(self, config: Config) -> Holdings:
        settings, schema = self.settings, config.schema
        if settings.data is not None:
            rows = read_rows(settings.data, config, settings.reading)
        else:
            try:
                rows = parse_rows(schema, [(settings.sample or "").encode(errors="replace")])
            except InputError as error:
                raise InputError(f"--sample: {error}") from None
        return Holdings.evenly(rows, self._access.nodes)

    def _assemble(self, folder: Folder | None) -> None:
        settings, (config, holdings, test) = self.settings, self._given
        del self._given  # With --epsilon, only the perturbed rows stay in memory.
        rng = np.random.default_rng()
        epsilon = settings.epsilon
        values = state.read_state(folder, config, len(holdings), epsilon) if folder else None
        if epsilon is not None:
            if folder:
                rows = perturb_once(holdings.rows, config, epsilon, folder, self._access.secrets)
            else:
                rows = privatise(holdings.rows, config, epsilon, rng)
            holdings = Holdings(rows, holdings.bounds)
        self.current = current = Current(config, self._make_nodes(config, holdings), test)
        self.scores, tallies = Scores(current), Tallies()
        self.samples = Samples(current, settings, self.scores)
        self.service = Service(
            self.nodes,
            self.nodes.views,
            self._access.keys,
            self._membership,
            listen=settings.listen,
            advertise=settings.advertise,
            join=settings.join,
            period=settings.period,
            gate=self._gate,
            observer=tallies,
            transport=self._transport,
            turns=self.nodes.turns,
        )
        self._status = Status(current, self.service, self._access, self.site)
        self.metrics = Metrics(tallies, self._status, self.samples, self.scores)
        uploads = Uploads(current, self.samples, self.persist, perturbs=epsilon is not None)
        self.api = Api(settings, self._status, self.scores, self.metrics, uploads)
        if folder:
            kept = state.State(current, self.samples, self.service, epsilon)
            if values is not None:
                with folder.checking(state.FILE):
                    kept.restore(values)
                log.info("Restored the state in %s", folder.path)
            self._keeper = state.Keeper(kept, folder, settings.period)

    def _make_nodes(self, config: Config, holdings: Holdings, views: Views | None = None) -> Nodes:
        cipher = self._access.cipher(config.min_batch)
        options = Options(config.min_batch, cipher, views, threaded=True)
        return make_nodes(config.make_learner(), holdings, np.random.default_rng(), options)

    async def _look_after(self) -> None:
        """Log whenever rows begin or cease to wait, or the model does not suit them."""
        was_waiting = False
        while True:
            await asyncio.sleep(max(5 * self.settings.period, POLL_SECONDS / 10))
            waiting = advice.on_waiting(self.nodes, self.config.min_batch)
            if waiting and not was_waiting:
                log.warning("%s", waiting)
            elif was_waiting and not waiting:
                log.info("No rows wait for a sum any more")
            was_waiting = bool(waiting)
            await self.site.refresh(self.nodes)

    async def _listen(self, stack: AsyncExitStack) -> None:
        option = "--listen"
        try:
            await stack.enter_async_context(self.service)
            option = "--api"
            self.api_address = await stack.enter_async_context(self.api.serve())
        except ListenError as error:
            raise RunError(f"{error} ({option})") from None
        log.info("Node %s of %r serves http://%s", self.id, self.config.name, self.api_address)

    @property
    def _membership(self) -> Membership:
        """Nodes must agree on `min_batch` too, though a model outlives a change of it."""
        config = self.config
        batch = b"" if config.min_batch == Config.min_batch else config.min_batch.to_bytes(2)
        return Membership(config.name, config.fingerprint + batch, config.generation)

    def _change(self, config: Config) -> None:
        """Go on under other classes or columns. All that can fail comes first."""
        settings, current = self.settings, self.current
        try:
            change = changing.allowed(self.config, config, settings.epsilon)
        except InputError as error:
            raise InputError(f"{settings.config} {error}, which takes a new state") from None
        starting = self.samples.starting
        holdings = Holdings(change.rows(starting.rows), starting.bounds)
        if settings.data is not None:
            holdings = self._read_holdings(config)
        test = current.test and change.rows(current.test)
        if settings.test is not None:
            test = read_rows(settings.test, config, settings.reading)
        models = carry(self.nodes.snapshot(), change)
        samples = changing.samples(self.samples.snapshot(), change)
        if self._keeper:
            self._keeper.keep_copy()

        current.config, current.test = config, test
        current.nodes = self._make_nodes(config, holdings, self.nodes.views)
        self.nodes.restore(models)
        self.samples.begin_again(samples)
        self.scores.begin_again()
        self.service.use_core(self.nodes, self._membership)
        log.info("The config %s. The model and the samples are kept", change)

    def _reload_config(self) -> None:
        path, old = self.settings.config, self.config
        config = Config.load(path)
        self._access.use_members(config)
        if config.name != old.name:
            raise InputError(f"{path} has another name, which takes a restart")
        if config.min_batch != old.min_batch:
            raise InputError(f"{path} has another min_batch, which takes a restart")
        if config.generation < old.generation:
            raise InputError(f"{path} has gone back from generation {old.generation}")
        if config.fingerprint != old.fingerprint:
            self._change(replace(config, generation=old.generation))
        if config.generation > old.generation:
            self.current.config = config = replace(self.config, generation=config.generation)
            self.current.nodes = self._make_nodes(config, self.nodes.holdings, self.nodes.views)
            self.service.use_core(self.nodes, self._membership)
            log.info("Learning starts afresh, in generation %d", config.generation)
