"""The settings of routines, each with its limits and its help text.

Jobs inherit them, and the command line builds its options from them, so they load no PyTorch.
"""
