"""labctl's attacks."""
