"""The API's routes. Each calls one service function."""
