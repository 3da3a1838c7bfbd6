"""labctl's training."""
