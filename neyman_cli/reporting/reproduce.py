"""The command that gives a result again, from its resolved options."""

import shlex
from typing import Any

from neyman_cli.results.result import Result

REPRODUCIBLE = ("simulate", "analyze", "allocate", "plan", "impute", "train", "status", "audit")
ARGUMENTS = ("data", "folder")
REPEATED = ("design", "estimator", "policy", "outcome", "require")  # other lists take commas


def command_line(result: Result) -> str:
    """Empty for a command that changes an experiment."""
    if result.command not in REPRODUCIBLE:
        return ""
    words = ["neyman", result.command, *(result.options[name] for name in ARGUMENTS if result.options.get(name))]
    for name, value in result.options.items():
        if name in ARGUMENTS or value is None or value is False or value == []:
            continue
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, list) and name in REPEATED:
            words += [word for item in value for word in (flag, item)]
        else:
            words += [flag, ",".join(map(_spell, value)) if isinstance(value, list) else _spell(value)]
    return shlex.join(words)


def _spell(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
