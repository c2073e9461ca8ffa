"""The command that gives a result again, from its resolved options."""

import shlex
from typing import Any

from neyman_cli.core.options import Option
from neyman_cli.options.registry import options_of
from neyman_cli.results.result import Result

NOT_REPRODUCIBLE = ("init", "assign", "record", "export", "report", "methods")


def command_line(result: Result[Any]) -> str:
    """Empty for a command that changes an experiment."""
    if result.command in NOT_REPRODUCIBLE:
        return ""
    declared = options_of(result.command).declared.values()
    words = [word for each in declared if each.recorded for word in _words(each, result.options.get(each.name))]
    return shlex.join(["neyman", result.command, *words])


def _words(option: Option, value: Any) -> list[str]:
    if value is None or value == [] or (not value and value == option.default):
        return []
    if isinstance(value, bool):
        return [option.flag if value else f"--no-{option.flag[2:]}"]
    if isinstance(value, dict):
        value = [f"{name}={_spell(share)}" for name, share in value.items()]
    texts = list(map(_spell, value if isinstance(value, list) else [value]))
    if option.bare:
        return texts
    if option.commas or not any(set(text) & set(",:=<>") for text in texts):
        texts = [",".join(texts)]
    return [word for text in texts for word in (option.flag, text)]


def _spell(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
