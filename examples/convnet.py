"""A small convolutional network for square grey images, with a column for each pixel.

PYTHONPATH=examples gossiplearn simulate images.csv --learner convnet:build --nodes 8
"""

import math

from torch import nn

from peer.models.pytorch import torch_learner


@torch_learner()
def build(inputs: int, outputs: int) -> nn.Module:
    side = math.isqrt(inputs)
    return nn.Sequential(
        nn.Unflatten(1, (1, side, side)),
        nn.Conv2d(1, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(8 * (side // 2) ** 2, outputs),
    )
