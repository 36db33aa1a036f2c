"""What is learnt, and how a model changes at a node. No I/O, no clock, one row per model."""
