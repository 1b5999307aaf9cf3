"""One module for each built-in network, named as in `model.backbone`, and shared parts."""
