"""Using a run's model: predicting with it, and exporting it. Both need only the store."""
