"""From the user's files and JSON to the rows that learners see.

`load` reads a whole file and infers its config; `open_feed` does so for a file or a pipe of any
length, in constant memory and shared among workers. Where the config is known, `read_rows` and
`read_chunks` do the same jobs. `load_frame` and `encode_frame` do them for a data frame.
"""

from peer.config import Config
from peer.config.keys import new_key, read_keys, write_keys
from peer.data.cluster_files import write_cluster
from peer.data.dataset import Dataset, load
from peer.data.dealing import deal
from peer.data.feed import Feed, open_feed
from peer.data.formats.jsonlines import parse_rows
from peer.data.objects import encode_any, encode_frame, is_frame, load_frame
from peer.data.options import Reading, Source
from peer.data.reading import Decoder, open_rows, read_chunks, read_rows
from peer.schema.columns import Column, Kind
from peer.schema.schema import Schema

__all__ = [
    "Column",
    "Config",
    "Dataset",
    "Decoder",
    "Feed",
    "Kind",
    "Reading",
    "Schema",
    "Source",
    "deal",
    "encode_any",
    "encode_frame",
    "is_frame",
    "load",
    "load_frame",
    "new_key",
    "open_feed",
    "open_rows",
    "parse_rows",
    "read_chunks",
    "read_keys",
    "read_rows",
    "write_cluster",
    "write_keys",
]
