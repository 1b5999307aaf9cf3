"""Ways for one network to grow from session to session."""
