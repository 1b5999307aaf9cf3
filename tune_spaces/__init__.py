"""What to sweep: sweep files, the built-in spaces, their expansion into runs, and the Optuna study."""
