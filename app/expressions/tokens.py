"""The words and signs of an expression. The rest of SQL is refused here, before the parser sees it."""

import re
from difflib import get_close_matches

from sqlglot import tokenize
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from app.core.expressions import ExpressionError
from app.core.values import storable

MAX_LENGTH = 4000
MAX_BRACKETS = 20
_MAX_QUOTED = 80
# Put before a function's name, so that the parser gives it no syntax or meaning of its own.
FUNCTION_MARK = "$"

# The fewest and the most arguments.
ARITIES = {
    **dict.fromkeys(("abs", "sign", "floor", "ceil", "sqrt", "ln", "log10", "exp"), (1, 1)),
    **dict.fromkeys(("power", "mod", "nullif"), (2, 2)),
    **dict.fromkeys(("least", "greatest", "coalesce"), (2, 50)),
    "round": (1, 2),
}
_SYNONYMS = {
    "ceiling": "ceil",
    "log": "log10",
    "pow": "power",
    "min": "least",
    "max": "greatest",
    "ifnull": "coalesce",
}
_KEYWORDS = {"and", "or", "not", "in", "between", "is", "null", "true", "false"}
_KEYWORDS |= {"case", "when", "then", "else", "end"}
_SIGNS = {"(", ")", ",", "+", "-", "*", "/", "%", "=", "==", "<>", "!=", "<", "<=", ">", ">="}
_WORD = re.compile(r"[^\W\d]\S*")
_NUMBER = re.compile(r"((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_HINTS = {
    "select": "An expression cannot hold a query.",
    "like": "List the categories with IN.",
    "^": "Use POWER(x, y).",
    ".": "Put a name that has a dot in double quotes.",
}


def fault(problem: str, fragment: str = "", start: int | None = None, hint: str = "") -> ExpressionError:
    """An error that reads "`fragment` at character 5 problem. hint"."""
    shown = storable(fragment if len(fragment) <= _MAX_QUOTED else fragment[:_MAX_QUOTED] + "…")
    subject = f"`{shown}`" if fragment else "The expression"
    place = "" if start is None else f" at character {start + 1}"
    return ExpressionError("invalid_expression", f"{subject}{place} {problem}. {hint}".strip())


def checked_tokens(text: str) -> list[Token]:
    """Every name comes back as a quoted one, so that a field may be called `limit` or `date`."""
    tokens = _split(text)
    depth = 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        _classify(token, text[token.start : token.end + 1], following)
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0)
        if depth > MAX_BRACKETS:
            raise fault(f"is inside more than {MAX_BRACKETS} brackets", "(", token.start)
    _require_partners(tokens)
    return tokens


def _require_partners(tokens: list[Token]) -> None:
    """The parser would do without the THEN of a WHEN, and the AND of a BETWEEN."""
    partners = {TokenType.WHEN: TokenType.THEN, TokenType.BETWEEN: TokenType.AND}
    waiting: list[Token] = []
    for token in tokens:
        if token.token_type in partners:
            waiting.append(token)
        elif waiting and token.token_type is partners[waiting[-1].token_type]:
            waiting.pop()
    if waiting:
        last = waiting[-1]
        raise fault(f"has no {partners[last.token_type].name}", last.text, last.start)


def _split(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise fault(f"is longer than {MAX_LENGTH:,} characters")
    if storable(text) != text:
        raise fault("has a character that cannot be stored, such as NUL")
    try:
        # SQLite's dialect takes all of "name", [name] and `name`.
        tokens = tokenize(text, read="sqlite")
    except TokenError:
        raise fault("has a quote or a comment that is never closed", text) from None
    starts, ends = [*(token.start for token in tokens), len(text)], [0, *(token.end + 1 for token in tokens)]
    for end, start in zip(ends, starts, strict=True):
        if skipped := text[end:start].strip():
            raise fault("is not allowed: an expression has no comments or statements", skipped)
    if not tokens:
        raise fault("is empty")
    return _with_fractions_joined(tokens, text)


def _with_fractions_joined(tokens: list[Token], text: str) -> list[Token]:
    """The tokenizer gives `.5` as a dot and a number."""
    joined: list[Token] = []
    for token in tokens:
        if joined and joined[-1].token_type is TokenType.DOT and token.token_type is TokenType.NUMBER:
            token.start = joined.pop().start
            token.text = text[token.start : token.end + 1]
        joined.append(token)
    return joined


def _classify(token: Token, typed: str, following: Token | None) -> None:
    word = typed.lower()
    next_type = following.token_type if following else None
    if typed[0] in "'\"[`" or word in _KEYWORDS or word in _SIGNS or _NUMBER.fullmatch(typed):
        if word in (",", "(") and next_type in (TokenType.COMMA, TokenType.R_PAREN):
            raise fault("must be followed by a value", typed, token.start)
        if token.token_type is TokenType.IDENTIFIER and next_type is TokenType.L_PAREN:
            raise fault("is not a known function", typed, token.start)
    elif typed[0].isdigit():
        hint = "Write numbers like 25000 or 0.35, a code like '007', and such a name in double quotes."
        raise fault("is not a number", typed, token.start, hint)
    elif typed[0] in "\N{LEFT SINGLE QUOTATION MARK}\N{LEFT DOUBLE QUOTATION MARK}":
        raise fault("has curly quotes", typed, token.start, "Type straight ones.")
    elif word in _HINTS or not _WORD.fullmatch(typed):
        raise fault("is not allowed", typed, token.start, _HINTS.get(word, ""))
    elif next_type is TokenType.L_PAREN:
        token.token_type, token.text = TokenType.VAR, FUNCTION_MARK + _function(typed, token.start)
    elif word != "date" or next_type is not TokenType.STRING:
        token.token_type, token.text = TokenType.IDENTIFIER, typed


def _function(typed: str, start: int) -> str:
    name = _SYNONYMS.get(typed.lower(), typed.lower())
    if name in ARITIES:
        return name
    near = get_close_matches(name[:_MAX_QUOTED], ARITIES, n=1)
    hint = f"Did you mean {near[0].upper()}?" if near else f"There are {', '.join(sorted(ARITIES)).upper()}."
    raise fault("is not a known function", typed, start, hint)
