"""Real instruments: each driver translates calls, units and errors, and nothing else."""
