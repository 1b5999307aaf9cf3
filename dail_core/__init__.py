"""Settings, data, models, methods, the training loop and the store. Nothing here knows about Ray."""

__version__ = "0.3.0"
