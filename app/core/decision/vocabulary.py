"""The English of lenders' column names: short forms, and which nouns are counted, measured or timed."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHORT_FORMS = {
    "acc": "accounts",
    "acct": "account",
    "accts": "accounts",
    "actv": "active",
    "addr": "address",
    "amnt": "amount",
    "amt": "amount",
    "avg": "average",
    "bal": "balance",
    "bc": "bank card",
    "ccj": "county court judgments",
    "ccjs": "county court judgments",
    "cl": "credit line",
    "cltv": "combined loan-to-value ratio",
    "cnt": "count",
    "coll": "collections",
    "cred": "credit",
    "cur": "current",
    "curr": "current",
    "delinq": "delinquencies",
    "delq": "delinquencies",
    "derog": "derogatory reports",
    "dlq": "delinquencies",
    "dpd": "days past due",
    "dti": "debt-to-income ratio",
    "emp": "employment",
    "enq": "enquiries",
    "fi": "finance",
    "fico": "FICO score",
    "hi": "high",
    "hist": "history",
    "il": "instalment loans",
    "inc": "income",
    "inq": "inquiries",
    "lim": "limit",
    "lti": "loan-to-income ratio",
    "ltv": "loan-to-value ratio",
    "max": "highest",
    "min": "lowest",
    "mo": "months",
    "mort": "mortgage",
    "mos": "months",
    "mth": "month",
    "mths": "months",
    "nbr": "number",
    "nr": "number",
    "num": "number",
    "pct": "percentage",
    "pmt": "payment",
    "pti": "payment-to-income ratio",
    "pub": "public",
    "pymnt": "payment",
    "rcnt": "recent",
    "revol": "revolving",
    "tl": "accounts",
    "tot": "total",
    "util": "utilisation",
    "yoj": "years in the job",
    "yr": "year",
    "yrs": "years",
}

# Phrases that are reworded once the short forms are spelt out: (pattern, replacement), in order.
PHRASES = (
    (r"\bint rate\b", "interest rate"),
    (r"\bpublic rec\b", "public records"),
    (r"\bsub grade\b", "sub-grade"),
    (r"^m since\b|\bmonths sin\b", "months since"),
    (r"\b(term|tenor|tenure|duration|length) (days|months|years)$", r"\1 in \2"),
    (r"^(loan|credit)$", r"\1 amount"),
    (r"^amount (\w+)( total)?$(?<!ed)(?<!due)", r"\1 amount"),
    (r"^total accounts$", "accounts in total"),
    (r"^(.+) joint$", r"joint \1"),
    (r"\b(inquiries|enquiries) (finance)$", r"\2 \1"),
    (r"\baccounts (open|opened)\b", "accounts opened"),
    (r"\brev (?=accounts|high)", "revolving "),
    (r"\bhigh (credit )?limit", "credit limit"),
    (r"\bscore (score|range low|range high)\b", "score"),
    (r"\bratio ratio\b", "ratio"),
    (r"^debt income( ratio)?$", "debt-to-income ratio"),
    (r"^(\w+) to (income|value|limit|price|assets|equity)( ratio)?$", r"\1-to-\2 ratio"),
    (r"^(\w+) due$", r"amount due on the \1"),
    (r"^credit line age$", "length of credit history"),
    (r"^limit balance$", "credit limit"),
    (r"^all utilisation$", "overall credit utilisation"),
    (r"^(revolving )?utili([sz])ation$", r"\1credit utili\2ation"),
    (r"^(\w+ )?(balance|utilisation) (instalment loans)$", r"\1\2 of \3"),
    (r"\bloans accounts\b", "loans"),
    (r"\baccounts now delinquencies\b", "accounts now delinquent"),
    (r"\bdelinquencies amount\b", "amount overdue"),
    (r"\binstalment loans (?=(high )?(credit|limit|balance|utilisation))", "instalment loan "),
    (r"\bsince (last |recent |most recent )?delinquencies$", "since the last delinquency"),
    (r"\bsince (last |recent |most recent )?(in|en)quiries$", r"since the last \2quiry"),
    (r"\bsince (last |recent |most recent )?late$", "since the last late payment"),
    (r"\bsince (last|recent|most recent)\b", "since the last"),
    (r"(?<=since the last )(.*)delinquencies$", r"\1delinquency"),
    (r"(?<=since the last )(.*(report|loan|account))s$", r"\1"),
    (r"^(\w+) since$", r"time of \1"),
    (r"(?<! in the)( in| within)?( the)?( last| past)? (\d+) (m|months?)$", r" in the last \4 months"),
    (r"(?<! in the)( in| within)?( the)?( last| past)? (\d+) (y|years?)$", r" in the last \4 years"),
    (r"( in the)+ (last|past)( in the last)?", " in the last"),
    (r"\blast 1 (month|year)s$", r"last \1"),
)

# "Too many enquiries"
COUNTED = _words(
    """
    accounts addresses applications bankruptcies cards children collections credits days defaults
    delinquencies dependants dependents employees enquiries inquiries installments instalments judgements
    judgments liens lines loans months mortgages overdrafts records reports searches times tradelines trades
    transactions weeks years
    """
)
# "Savings are too low"
PLURAL_AMOUNTS = _words(
    """
    arrears assets balances commitments costs debts deposits earnings expenses fees funds liabilities
    obligations outgoings reserves sales savings wages
    """
)
# "Income is too low"
AMOUNTS = _words(
    """
    age amount balance burden capital commitment cost debt deposit equity estimate expenditure income
    installment instalment limit loan margin payment percentage price profit rate ratio rent repayment
    revenue salary score share spending total turnover utilisation utilization value wage worth
    """
)
# "Term is too long"
DURATIONS = _words(
    """
    duration experience history length maturity seniority tenor tenure term time
    """
)
# Numbers under these names are labels, for which high and low mean nothing to an applicant.
LABELS = _words(
    """
    category channel class code education grade group home housing industry job level occupation product
    purpose rating reason sector segment status tier type
    """
)
# What follows one of these qualifies the noun before it: "years at address".
QUALIFIERS = _words(
    """
    at borrowed delinquent due employed for from in late now of on opened overdue past per requested since
    to with within
    """
)
