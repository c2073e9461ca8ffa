"""Write docs/commands.md from the commands' own help: `python tests/docs/command_reference.py`."""

import inspect
from pathlib import Path

from typer.main import get_command

from neyman_cli.cli.app import build_app
from neyman_cli.options.groups import Reading

PAGE = Path(__file__).parents[2] / "docs/commands.md"
SHARED = {*Reading.declared, "form", "spec"}
HEAD = """\
# Command reference

`python tests/docs/command_reference.py` writes this page from `--help`, where each command also has examples.
`neyman --version` prints the version.

## Shared options

Commands that read tables take the first four.
"""


def line(parameter):
    is_option = parameter.param_type_name == "option"
    takes_value = not (is_option and parameter.is_flag)
    value = parameter.metavar or "|".join(getattr(parameter.type, "choices", ())) or "N"
    usage = " ".join([*[", ".join(parameter.opts)] * is_option, *[value] * takes_value])
    default = parameter.default
    remark = " Required." * parameter.required + (
        f" Default: {default}." if takes_value and default is not None else ""
    )
    return f"| `{usage}` | {parameter.help}{remark} |".replace(usage, usage.replace("|", "\\|"), 1)


def table(parameters):
    lines = list(map(line, parameters))
    return ["\n".join(["| Option | Meaning |", "|---|---|", *lines]) + "\n"] if lines else []


def reference():
    commands = get_command(build_app()).commands
    parts = [HEAD, *table(each for each in commands["analyze"].params if each.name in SHARED)]
    for name, command in commands.items():
        summary = inspect.cleandoc(command.help).partition("Examples:")[0].strip()
        parts += [
            f"## neyman {name}\n\n{summary}\n",
            *table(each for each in command.params if each.name not in SHARED),
        ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
