"""Control, training and experiments for a diffractive optical neural network bench."""

__version__ = "0.1.0"
