from dail_analysis.page.sections import chapter


def said(analysis, sweep=None):
    """The sentences of the report's summary."""
    return [statement.text for statement in chapter(analysis, analysis.find_sweeps(sweep)[0]).statements]
