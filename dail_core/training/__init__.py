"""The two stages of a session, fit and consolidate, and the one optimisation loop."""
