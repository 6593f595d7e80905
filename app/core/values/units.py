"""The currencies, and the percent sign, that may stand before or after a number."""

import re

# Each unit as it is stored, with its other spellings.
_SPELLINGS = {
    "$": "usd us$ dollar dollars",
    "€": "eur euro euros",
    "£": "gbp",
    "₹": "inr",
    "¥": "jpy yen 円",
    "₽": "rub rur руб руб. р р.",  # noqa: RUF001
    "₩": "krw won 원",
    "₺": "try tl",
    "₱": "php",
    "₴": "uah грн грн.",
    "₸": "kzt тг тг.",
    "₪": "ils nis",
    "₫": "vnd đ",
    "฿": "thb baht บาท",
    "BGN": "лв лв.",
    "CNY": "rmb yuan 元",
    "HUF": "ft ft.",
    "IDR": "rp rp.",
    "KES": "ksh ksh. kshs",
    "KR": "kr.",
    "MYR": "rm",
    "PEN": "s/ s/.",
    "RON": "lei",
    "RS": "rs. rupees",
    "RSD": "din din. дин дин.",
    "ZAR": "r",
    "CHF": "fr. sfr sfr.",
}
_OTHERS = (
    "% r$ c$ a$ s$ hk$ nt$ nz$ mx$ au$ ca$ zł kč pesos aed ars aud bdt bhd brl cad clp cop czk dkk dzd "
    "egp etb gel ghs hkd isk jod kwd lkr mad mxn ngn nok npr nzd omr pkr pln qar sar sek sgd tnd twd tzs ugx "
    "uyu uzs xaf xof zmw"
)
_STORED = {
    spelling: unit for unit, others in _SPELLINGS.items() for spelling in (unit.lower(), *others.split())
} | {spelling: spelling.upper() for spelling in _OTHERS.split()}
_CURRENCY_SIGNS = "[\u20a0-\u20c0\u058f\u09f3\u17db]"
_UNIT = re.compile("|".join([*map(re.escape, sorted(_STORED, key=len, reverse=True)), _CURRENCY_SIGNS]))


def take_unit(text: str) -> tuple[str | None, str]:
    """The first unit in a lower-case text, as it is stored, and the text without it."""
    found = _UNIT.search(text)
    if found is None:
        return None, text
    return _STORED.get(found[0], found[0]), text[: found.start()] + text[found.end() :]
