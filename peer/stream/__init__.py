"""Learning from a stream of rows, window by window, alone or over MPI."""
