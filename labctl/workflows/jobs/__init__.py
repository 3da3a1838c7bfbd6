"""A module for each job, with its spec, its result and its work. Each is found by being here."""
