from neyman_cli.options import groups


class MethodsOptions(groups.Saving):
    """List the designs, policies, objectives and estimators, with their parameters.

    Examples:
      neyman methods
    """
