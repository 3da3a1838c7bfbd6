"""labctl's experiments."""
