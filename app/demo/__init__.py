"""Sample data for `loanleaf serve --demo`, the API's examples and the benchmarks."""

# A synthetic applicant for the demo's `credit` model.
EXAMPLE_APPLICANT: dict[str, str | float] = {
    "amount": 18000,
    "income": 42000,
    "debt_ratio": 38.5,
    "bureau_score": 610,
    "utilisation": 86,
    "years_employed": 1.5,
    "months_since_late": 7,
    "open_accounts": 9,
    "enquiries": 3,
    "savings": 400,
    "home": "rent",
    "purpose": "debt",
    "employment": "contract",
    "checking": "overdrawn",
    "term": "60 months",
    "verified": "no",
    "guarantor": "no",
    "channel": "online",
    "region": "north",
    "payment_method": "transfer",
}
