from neyman_cli.policies.problem import OBJECTIVES  # noqa: F401
