"""Light, as the trainer models it.

A panel transmits t·exp(+iφ), and free space convolves with exp(+iπr²/λz). Pairs are (y, x).
Importing this package does not load PyTorch; the forward model in `bench_optics` does.
"""
