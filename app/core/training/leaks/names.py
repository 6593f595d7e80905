"""What names suggest about leaks. A name alone never makes a column a suspect."""

import re
from collections.abc import Collection
from functools import lru_cache

from app.core.training.columns.terms import Terms, plain

_AFTERWARDS = re.compile(
    r"recover|settle|hardship|forbear|reposses|foreclos|(writ(e|ten)|charged?|paid) ?off|\bfinal\b"
    r"|\b(last|latest|next|total|customer) (re)?(payment|pymnt|pmt|rec)s?\b"
    r"|\b(after|post|since) (origination|funding|disbursal|disbursement|default)"
)
# The course of the loan's own repayment.
_REPAID = Terms(
    """
    paid, repaid, amortised, amortized, collected, total rec, total received, total pymnt, total payment
    total payments, total repayments, payments made, repayments made, payments received, payments to date
    repayments to date, payments so far, repayments so far, principal received, interest received
    principal payments, customer payments, out prncp, outstanding principal, principal outstanding
    remaining principal, principal remaining, principal balance, pagad*, abonad*, amortizad*, pago total
    total pago, valor pago, saldo devedor, capital pendiente, payé, rembours*, capital restant, getilgt*
    gezahlt*, bezahlt*, zurückgezahlt*, restschuld, pagat*, rimborsat*, debito residuo, betaald*, afgelost*
    spłacon*, погашен*, выплачен*, ödenen, kalan anapara, dibayar, terbayar, sisa pokok, 已还, 已偿还
    剩余本金, 返済済, 返済累計
    """
)
# What is paid before a loan is made, or to somebody else.
_OTHER_PAYMENTS = Terms(
    """
    rent, tax, taxes, deposit, down, upfront, price, salary, wage*, income, bills, weekly, monthly, hourly
    frequency, alimony, insurance, accounts, loans, trades, capital paid up, paid up, paid in
    """
)
_BEFOREHAND = Terms(
    """
    prior, prev, past, history, historic*, within, ever, other, bureau, existing, anterior*, previo*
    précédent*, früher*, precedent*, eerder*, poprzedni*, предыдущ*, önceki, sebelumnya, 历史, 過去
    """
)

# Words that many unrelated columns share.
_COMMON = re.compile(
    r"\w{1,2}|account|amn?t|amount|annual|applicant|avg|bal|balance|borrower|bureau|client|col|column|count"
    r"|credit|current|customer|days|debt|feature|field|flag|has|income|interest|loan|max|min|monthly|months"
    r"|mths|num|number|pay|payment|pct|rate|ratio|score|status|sum|the|tot|total|type|value|var|years"
)


def sounds_like_afterwards(name: str) -> bool:
    """Whether the name speaks of something that happens to a loan once it is made."""
    words = " ".join(_words(name))
    return sounds_like_repayments(name) or (
        bool(_AFTERWARDS.search(words)) and not _BEFOREHAND.found_in(words)
    )


def sounds_like_repayments(name: str) -> bool:
    """Whether the name speaks of how much of the loan has been paid back."""
    words = " ".join(_words(name))
    return _REPAID.found_in(words) and not (_BEFOREHAND.found_in(words) or _OTHER_PAYMENTS.found_in(words))


def look_alikes(suspect: str, names: Collection[str]) -> list[str]:
    """The names that begin as the suspect's does, up to its first telling word, or hold all such words."""
    words = _words(suspect)
    telling = [word for word in words if not _COMMON.fullmatch(word)]
    if not telling:
        return []
    start = words[: words.index(telling[0]) + 1]
    alike = [
        name for name in names if _words(name)[: len(start)] == start or set(_words(name)) >= set(telling)
    ]
    if len(alike) > max(len(names) / 2, 2):
        return []  # a word that most columns have says nothing about any of them
    return [name for name in alike if not _BEFOREHAND.found_in(" ".join(_words(name)))]


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word for word in plain(name).split() if not word.isdigit())
