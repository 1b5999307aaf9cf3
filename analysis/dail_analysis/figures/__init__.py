"""Figures as plain Plotly specifications, which are quick to build by the thousand. A point carries its run's id."""
