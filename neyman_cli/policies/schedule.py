from neyman_cli.policies.problem import batch_plan  # noqa: F401
