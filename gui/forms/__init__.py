"""Fields that are made from a job's declaration, so that no page repeats it."""
