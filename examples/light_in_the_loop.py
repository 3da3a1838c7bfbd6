"""Train a model further on measured light: python light_in_the_loop.py MODEL BENCH_FILE IMAGES

It measures so many training images, such as 360, and saves the result as retrained.model.
"""

import sys

import torch
from torch.nn import functional

import labctl

torch.manual_seed(0)
model = labctl.Model.load(sys.argv[1])
network, digits = labctl.OpticalNetwork.from_model(model), model.dataset()
chosen, test = digits.training.first(int(sys.argv[3])), digits.test.first(int(sys.argv[3]) // 4)
inputs, classes = network.inputs(chosen), torch.from_numpy(chosen.classes)
optimiser = torch.optim.Adam(network.parameters(), 0.15)

with labctl.open_bench(sys.argv[2]) as bench:
    with network.on_bench(bench):
        for rows in torch.randperm(len(inputs)).split(18):
            # The camera gives these logits, and the twin gives their gradient.
            loss = functional.cross_entropy(network.logits(inputs[rows]), classes[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    network.to_model().save("retrained.model")

    runner = labctl.Runner("runs")
    for when, one in (("before", model), ("after", network.to_model())):
        found = runner.run(labctl.evaluate, bench, labctl.Evaluation(one, test))
        print(f"{found.accuracy:.0%} {when}, on the {bench.nature} bench")
