"""The parts that train any `GradientLearner`. No I/O, no clock, one row of each array a node."""
