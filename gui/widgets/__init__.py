"""Parts of pages. They know nothing of the session."""
