"""The simulated bench. Only this package and the tests may read its hidden truth."""
