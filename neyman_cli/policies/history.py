from neyman_cli.policies.beliefs import Cells, History  # noqa: F401
