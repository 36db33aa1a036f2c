"""Every tuned number of the private learners, with what changing it costs.

`python -m benchmarks.ablation DATA` measures each at half and at twice its value.
"""

# What a model sees

CUTOFF = 5.0
"""Deviations at which a value is cut off. Lower flattens real tails; higher lets them steer."""
SPARSE_GAIN = 4.0
"""A row's hashed block has this length, so that its entries weigh about as much as numbers do.
Lower learns text slowly; higher overfits it. Stored weights are in this unit."""
BATCH_ROWS = 400
"""The most rows that a node draws for one sum. Fewer add noise, and more take time."""

# Privacy

NOISE = 0.4
"""On each coordinate of a sum of `min_batch` rows, where a row has about 1. With less, a collector
can tell rows by who was absent; more costs accuracy where rows are few."""
PATIENCE = 5
"""Periods without a sum until a node with `min_batch` rows learns alone. With fewer, sites drift
apart on a slow network; with more, a lone node starts late."""

# Descent

STEP = 0.5
"""The first steps' root mean square. Shorter ones are slow with many classes; longer ones shake."""
FIRST_GRADIENT = 0.2
"""The share of a row's gradient that a sum's is taken for at first. With less, a restarted node
jolts its model; with more, a new one starts slowly."""
HALVING = 100
"""The age at which steps have halved. Lower stops early on hard data; higher stays noisy."""
LEAST_STEP = 0.15
"""The share of the first step that always remains. It trades noise for following a change."""
FRICTION = 0.1
"""1 less the momentum. More lets a single sum's noise through; less overshoots."""
DILUTION = 12.0
"""By which idle weights may lower a gradient's mean square. Lower slows a network; higher lets
text and wide layers swing."""
PENALTY = 0.5
"""Of the squared weights, against the loss summed over all rows. More biases values and
probabilities; less lets noise in where rows are few."""
SVM_PENALTY = 6.0
"""`svm` adds its weights per row, up to this. Less costs points with a dozen rows in all."""
AVERAGED = 0.3
"""The share of a model's life that the served mean covers. More lags; less is noisy."""
SETTLED = 0.25
"""The cosine between steps below which a model is worth asking. Lower is ready later."""

# Neural networks

LOCAL_ROWS = 50
"""For each of a node's steps at home. Fewer add noise and take time; more leave fewer steps."""

# Scaling

SURVEY_PERIODS = 16
"""Between two surveys. Fewer cost time and show more of the rows; more miss a change for longer."""
SURPRISE = 2.0
"""Scales by which a survey or a model must differ to be news, or a lie. Lower takes noise for
either; higher leaves a drifting column cut off."""

# Bad members

RADIUS = 2.0
"""Times the usual length, at which a sum or a merge is clipped. Lower slights a site that differs;
higher gives a liar more pull."""
DOUBTS = 3
"""Far models, or surveys, in a row until one counts. Fewer let two liars in; more heal slowly."""
YOUTH = 16
"""The steps, or surveys, during which a model may change wholly. Lower turns honest models away;
higher gives a liar more room."""

# k-means

SPARE_CENTROIDS = 3
"""For each of the k, as far as memory allows. Fewer miss clusters; more slow each one down."""
LLOYD = 0.6
"""The factor on STEP for centroids. Lower is slow; higher makes them circle."""
STARVED = 0.25
"""Of an even share, below which a centroid is moved elsewhere. Higher loses rare clusters."""
REACH = 2.0
"""Radii at which a row's pull is clipped. Lower finds medians; higher weakens the noise."""
