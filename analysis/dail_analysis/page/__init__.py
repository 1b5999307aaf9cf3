"""The report: one HTML file that holds its own data, style and scripts."""
