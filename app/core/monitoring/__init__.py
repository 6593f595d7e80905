"""Logged predictions against what training led us to expect. It reads only their traces."""

from app.core.monitoring.significance import MIN_PREDICTIONS

__all__ = ["MIN_PREDICTIONS"]
