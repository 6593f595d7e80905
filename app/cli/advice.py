"""Rewrites the advice in a message from the API's option names to a command's own flags."""

import json
import re
import shlex

import click

_JSON_TEXT = r'"(?:[^"\\]|\\.)*"'
_MENTION = re.compile(
    rf"""(?P<name>\b[a-z_]+)=(?P<value>{_JSON_TEXT}|[\w-]+(?:\.\d+)?)
    | `(?P<ticked>[a-z_]+=\w+)` | (?<=[Ss]et\ )`(?P<switch>[a-z_]+)`
    | "[^"]*" | (?<!\w)'[^']*' | `[^`]*`  # a name or a value from the user's data stays as it is
    | (?<![-/\w])(?P<word>[a-z]+(?:_[a-z]+)*)\b""",
    re.VERBOSE,
)
# An option whose name is an everyday word is known by the words around it.
_BEFORE = re.compile(r"(?:^|\b(?:[Ss]et|option|with|from|in|or|them to) )$")
_AFTER = re.compile(r"[.,):]|$| \(| (?:to|or|for|any|names|must|only|counts)\b")
_NEVER_ADVICE = {"model", "version", "dataset", "alias", "target", "file"}


def with_flags(message: str, command: click.Command) -> str:
    """Turns `missing="#N/A"` into `--missing '#N/A'`, and `bad_labels` into `--bad`."""
    options = {
        option.name: option
        for option in command.params
        if isinstance(option, click.Option) and option.name not in _NEVER_ADVICE
    }

    def rewrite(found: re.Match[str]) -> str:
        name, _, value = (found["ticked"] or "").partition("=")
        name, value = name or found["name"] or found["switch"] or found["word"], value or found["value"]
        if name not in options:
            return found[0]
        if value:
            return _setting(options[name], json.loads(value) if value[0] == '"' else value)
        before, after = message[: found.start()], message[found.end() :]
        is_option = "_" in name or found["switch"] or (_BEFORE.search(before) and _AFTER.match(after))
        return options[name].opts[0] if is_option else found[0]

    return _MENTION.sub(rewrite, message)


def _setting(option: click.Option, value: str) -> str:
    if option.is_flag:
        return (option.secondary_opts if value == "false" and option.secondary_opts else option.opts)[0]
    return f"{option.opts[0]} {shlex.quote(value)}"
