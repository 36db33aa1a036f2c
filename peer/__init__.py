"""Machine learning with no server: models travel between peers, rows stay home."""
