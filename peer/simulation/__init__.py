"""The nodes of the daemon on a virtual network."""
