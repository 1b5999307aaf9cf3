"""Settings, data, models, methods, the training loop and the store. Nothing here knows about Ray."""

__version__ = "0.2.0"
