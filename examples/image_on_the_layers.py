"""Show the image on the layers too: python image_on_the_layers.py CALIBRATION

The light then meets the image again at each layer, so its field is nonlinear in the image.
"""

import sys

import torch
from torch import nn
from torch.nn import functional

import labctl


class ImageOnTheLayers(nn.Module):
    def __init__(self, optics):
        super().__init__()
        self.optics = optics
        # For each neuron, the phase that a white pixel adds to its mask.
        self.gains_rad = nn.Parameter(torch.zeros(optics.levels().shape))

    def forward(self, inputs):
        enlarged = functional.interpolate(inputs[:, None], self.gains_rad.shape[1:])
        return self.optics.logits(inputs, added_rad=self.gains_rad * enlarged)


torch.manual_seed(0)
digits = labctl.load_dataset(None, labels=[1, 2, 7])
optics = labctl.OpticalNetwork(sys.argv[1], labels=[1, 2, 7])
network = ImageOnTheLayers(optics)
optimiser = torch.optim.Adam(network.parameters(), 0.2)

inputs, classes = optics.inputs(digits.training), torch.from_numpy(digits.training.classes)
for rows in torch.randperm(len(inputs)).split(24):
    loss = functional.cross_entropy(network(inputs[rows]), classes[rows])
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

with torch.no_grad():
    logits = torch.cat([network.eval()(some) for some in optics.inputs(digits.test).split(24)])
right = logits.argmax(1).numpy() == digits.test.classes
print(f"{right.mean():.0%} of the test images, in the model")
