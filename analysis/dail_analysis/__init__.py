"""From the result tables of a store to statistics, figures and the report."""
