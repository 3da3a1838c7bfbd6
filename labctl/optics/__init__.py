"""labctl's optics."""
