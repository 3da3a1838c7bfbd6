"""Your own loss, and a small digital head behind the optics: python own_loss.py CALIBRATION"""

import sys

import torch
from torch import nn
from torch.nn import functional

import labctl

torch.manual_seed(0)
digits = labctl.load_dataset(None, labels=[1, 2, 7])
# Nine detectors, which stand for no digit. The head learns what their light means.
optics = labctl.OpticalNetwork(sys.argv[1], labels=list("abcdefghi"))
head = nn.Sequential(nn.LayerNorm(9, eps=1e-20), nn.Linear(9, 16), nn.ReLU(), nn.Linear(16, 3))
optimiser = torch.optim.Adam(
    [{"params": optics.parameters(), "lr": 0.2}, {"params": head.parameters(), "lr": 0.02}]
)

inputs, classes = optics.inputs(digits.training), torch.from_numpy(digits.training.classes)
for rows in torch.randperm(len(inputs)).split(32):
    powers = optics(inputs[rows])
    # The second term asks for bright detectors, which stand up to a camera's noise.
    loss = functional.cross_entropy(head(powers), classes[rows]) - 0.05 * powers.sum(1).log().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

with torch.no_grad():
    answers = nn.Sequential(optics, head).eval()(optics.inputs(digits.test)).argmax(1)
print(f"{(answers.numpy() == digits.test.classes).mean():.0%} of the test images, in the model")
