"""From a model's estimate to a decision and its reasons, under a lender's policy."""
