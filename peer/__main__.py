"""`python -m peer` is the `gossiplearn` command."""

from peer.cli import main

main()
