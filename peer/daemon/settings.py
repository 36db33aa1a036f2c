"""A node's own options, as opposed to the config that the whole cluster shares."""

from collections.abc import Callable, Iterable
from pathlib import Path

from peer.data import Reading
from peer.errors import InputError
from peer.files import read_text
from peer.stream.windows import Window
from sampler.addresses import GOSSIP_PORT, Address
from sampler.timer import MIN_PERIOD

API_PORT = 8000
DEFAULT_API = f"127.0.0.1:{API_PORT}"
DEFAULT_LISTEN = f"0.0.0.0:{GOSSIP_PORT}"
MAX_NODES = 100_000  # In one process. It could not tick more in a second.
MAX_PERIOD = 86_400.0


class Settings:
    """The options of `gossiplearn node`, checked. Its `--help` describes each.

    A port of 0 in `listen` or `api` takes any free one.
    """

    def __init__(
        self,
        config: str | Path,
        *,
        key_file: str | Path | None = None,
        identity: str | Path | None = None,
        data: str | Path | None = None,
        sample: str | None = None,
        test: str | Path | None = None,
        nodes: int = 1,
        listen: str = DEFAULT_LISTEN,
        advertise: str | None = None,
        join: Iterable[str] = (),
        period: float = 1.0,
        api: str = DEFAULT_API,
        token: str | None = None,
        token_file: str | Path | None = None,
        state: str | Path | None = None,
        window: int | None = None,
        slide: int = 1,
        epsilon: float | None = None,
        reading: Reading | None = None,
    ) -> None:
        if data is not None and sample is not None:
            raise InputError("give --data or --sample, not both")
        if not 1 <= nodes <= MAX_NODES:
            raise InputError(f"--nodes must be from 1 to {MAX_NODES:,} in one process")
        check_period(period)
        Window(slide if window is None else window, slide)

        self.config = Path(config)
        self.key_file = key_file_of(self.config, key_file)
        self.data, self.sample, self.test, self.nodes = data, sample, test, nodes
        self.reading = reading or Reading()
        self.identity = Path(identity) if identity else None
        self.listen = self.advertise = None
        if listen.lower() != "none":
            self.listen = address_option("--listen", listen, GOSSIP_PORT)
        if advertise:
            if self.listen is None:
                raise InputError("with --listen none, there is nothing to --advertise")
            port = self.listen.port
            self.advertise = address_option("--advertise", advertise, port, Address.of_peer)
        self.join = [
            address_option("--join", name, GOSSIP_PORT, Address.of_peer)
            for names in ([join] if isinstance(join, str) else join)
            for name in names.replace(",", " ").split()
        ]
        if self.listen is None and not (self.join or state):
            raise InputError("with --listen none, nobody can find this node: give --join")
        self.period = period
        self.api = address_option("--api", api, API_PORT)
        self.token = _token(token, token_file)
        self.state = Path(state) if state else None
        self.window, self.slide, self.epsilon = window, slide, epsilon


def key_file_of(config: Path, given: str | Path | None) -> Path:
    """The key is beside the config unless another file is given."""
    return Path(given) if given else config.parent / "cluster.key"


def check_period(period: float) -> None:
    """Refuse a period that the timer cannot keep."""
    if not MIN_PERIOD <= period <= MAX_PERIOD:
        raise InputError(f"--period must be from {MIN_PERIOD:g} to {MAX_PERIOD:g} seconds")


def address_option(
    option: str, text: str, port: int, parse: Callable[[str, int], Address] = Address.parse
) -> Address:
    """An option's address, with this port unless it names one."""
    try:
        return parse(text, port)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def _token(token: str | None, path: str | Path | None) -> str | None:
    if path is not None:
        if token is not None:
            raise InputError("give --token or --token-file, not both")
        token = read_text(path)
    if token is None:
        return None
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError("the token must be one line of printable ASCII, and not empty")
    return token
