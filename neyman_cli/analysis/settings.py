from neyman_cli.options.analyze import AnalysisOptions as Settings  # noqa: F401
