"""Stopping a model that learns from columns filled in after the loan was made."""

from app.core.training.leaks.search import LeakSearch

__all__ = ["LeakSearch"]
