"""The two stages of a session: fit and consolidate."""
