from dail_core.progress import Watch as Watch
