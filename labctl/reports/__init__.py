"""labctl's reports."""
