"""The store: stages that make work resumable, and result tables that make it readable. Nothing here needs torch."""
