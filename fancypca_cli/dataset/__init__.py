"""Which files there are, and the role of each. Start with `roles`."""
