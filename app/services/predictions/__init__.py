"""What happens to a prediction once it is logged: look-ups, outcomes, monitoring and backtests."""
