"""Options that the commands for batch policies share."""

from typing import Annotated

import typer

BatchSize = Annotated[int | None, typer.Option(help="Units in each batch.")]
BatchSizes = Annotated[str | None, typer.Option(metavar="N,N", help="Units in each batch, where they differ.")]
Floor = Annotated[float, typer.Option(help="The least share of any arm.")]
Objective = Annotated[str, typer.Option(metavar="NAME", help="simple, top-k:k=K or mixed:weight=W.")]
