"""labctl's data."""
