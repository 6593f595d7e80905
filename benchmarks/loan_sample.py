"""The synthetic loan book as a learner is given it."""

from app.core.learner import Sample
from app.core.table import Column
from app.demo import loan_book


def loan_sample(count: int) -> Sample:
    features = {name: [] for name in sorted(loan_book.FEATURES)}
    labels, ids = [], []
    for loan in loan_book.loans(count):
        for name, values in features.items():
            values.append(float(loan[name]) if isinstance(loan[name], int) else loan[name])
        labels.append(int(loan[loan_book.TARGET] == loan_book.BAD_LABEL))
        ids.append(loan[loan_book.ID])
    columns = [
        Column(name, "number" if name in loan_book.NUMBERS else "category", values)
        for name, values in features.items()
    ]
    return Sample(columns, labels, 2, ids, credit=True)
