"""One module for each method, named as in `method.name`, holding only what sets that method apart."""
