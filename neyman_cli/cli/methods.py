from neyman_cli.results import Result


def methods() -> Result:
    """List the designs, policies and objectives, with their parameters.

    Examples:
      neyman methods
    """
    from neyman_cli import catalogue

    return catalogue.methods()
