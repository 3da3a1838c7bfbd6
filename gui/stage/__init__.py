"""The stage: one input, attacked live. A page and a full screen both show it."""
