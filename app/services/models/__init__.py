"""The registry: models, their versions, and the aliases that put them into service."""
