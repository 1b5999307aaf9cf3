"""Image sets, decoded once, and their division into sessions. Nothing here needs torch."""
