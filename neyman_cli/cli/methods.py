from neyman_cli.results.result import Result


def methods() -> Result:
    """List the designs, policies and objectives, with their parameters.

    Examples:
      neyman methods
    """
    from neyman_cli.commands import methods as catalogue

    return catalogue.methods()
