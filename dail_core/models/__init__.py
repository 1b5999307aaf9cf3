"""Feature extractors, and the model that joins them to a head."""
