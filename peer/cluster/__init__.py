"""A cluster of real node processes on this machine, which a launcher paces and measures."""
