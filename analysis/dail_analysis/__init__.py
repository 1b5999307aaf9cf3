"""From the result tables of a store to statistics, figures and the report."""

from dail_analysis.analysis import Analysis

__all__ = ["Analysis"]
