"""One module for each method, named as in `method.name` and holding only what sets it apart, and shared parts."""
