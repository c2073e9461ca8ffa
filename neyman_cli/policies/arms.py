from neyman_cli.policies.evidence import in_order  # noqa: F401
