"""The batch policies, a file for each with its variants. `policies.registry` lists them."""
