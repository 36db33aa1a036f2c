"""A node as a process on a network. `node.Node` puts the parts together."""
