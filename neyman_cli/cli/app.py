"""The commands' flags, built from their declared options, and their exit codes."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import neyman_cli
from neyman_cli.cli.printing import Format, show, show_table
from neyman_cli.core.errors import NeymanError
from neyman_cli.core.options import REQUIRED, Option, Repeated
from neyman_cli.core.progress import announce
from neyman_cli.options.groups import OUTPUT
from neyman_cli.options.registry import COMMANDS, options_of

TAKING_IDS = ("assign", "record")
_AS_VALUE = "\0"  # no shell can pass it, so it can mark a word that only looks like a flag


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # its tracebacks can show local variables, such as a secret seed
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(neyman)
    for name in names:
        app.command(name, cls=_StrictCommand, rich_help_panel=COMMANDS[name])(_callback(name))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"neyman {neyman_cli.__version__}")
        raise typer.Exit


def neyman(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Design, run and analyse experiments from CSV files.

    Examples:
      neyman simulate trial.csv
      neyman analyze log.csv
    """


class _StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if self.name in TAKING_IDS:  # -2.5 is an outcome and -Nxh9Qz an id, not a cluster of short flags
            args = [_AS_VALUE + word if _is_dashed_value(word, index) else word for index, word in enumerate(args)]
        seen = Counter(self.make_parser(ctx).parse_args(args=list(args))[2])
        for parameter, times in seen.items():
            if times > 1 and not (parameter.multiple or ctx.resilient_parsing):
                ctx.fail(f"{parameter.opts[0]} is given {times} times, and it takes one value.")
        return super().parse_args(ctx, args)


def _is_dashed_value(word: str, index: int) -> bool:
    return word.startswith("-") and not word.startswith("--") and word != "-o" and (word != "-h" or index > 1)


def _callback(name: str) -> Callable[..., None]:
    options = options_of(name)

    def run(form: Format, **typed: Any) -> None:
        given = {key: _unmarked(value) for key, value in typed.items() if value not in (None, [])}
        with _clean_exits():
            result = getattr(neyman_cli, name)(**given)
            if name == "report" and result.saved:
                announce("Wrote the report.")
            elif getattr(options, "makes_table", False) and not result.saved:
                show_table(result, form)
            else:
                show(result, form)
        if result.failures:
            raise typer.Exit(1)

    shown = typer.Option("--format", help="How to print the result.", rich_help_panel=OUTPUT)
    parameters = [_parameter(each) for each in options.declared.values()]
    parameters.append(_keyword("form", Annotated[Format, shown], Format.TABLE))
    run.__doc__ = options.__doc__
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _unmarked(value: Any) -> Any:
    if isinstance(value, list):
        return Repeated(map(_unmarked, value))
    return value.removeprefix(_AS_VALUE) if isinstance(value, str) else value


def _parameter(option: Option) -> inspect.Parameter:
    """Values stay text here, so that the shell, Python and `--spec` meet the same checks."""
    kind: Any = bool if option.kind is bool else list[str] if option.many else str
    metavar = option.metavar or "|".join(option.choices) or ("N" if option.kind is int else "X")
    if option.bare:
        declared = Annotated[kind | None, typer.Argument(metavar=metavar, help=option.help, show_default=False)]
        return _keyword(option.name, declared, inspect.Parameter.empty if option.default is REQUIRED else None)
    flags = [option.flag, *["-o"] * (option.name == "output")]
    if kind is bool and option.default is None:
        flags = [f"{option.flag}/--no-{option.flag[2:]}"]
    remark = " Required." if option.default is REQUIRED else f" Default: {option.default}." * bool(option.default)
    flag = typer.Option(
        *flags, metavar=None if kind is bool else metavar, help=option.help + remark, rich_help_panel=option.panel
    )
    return _keyword(option.name, Annotated[kind | None, flag], None)


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


@contextmanager
def _clean_exits() -> Iterator[None]:
    try:
        yield
    except (NeymanError, OSError) as error:
        announce(f"Error: {error}")
        raise typer.Exit(2) from None
    except MemoryError:
        announce("Error: there is not enough memory for this job. Try fewer rows, arms or copies.")
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        announce("Stopped.")
        os._exit(130)  # a normal exit would wait for threads that are inside compiled code
