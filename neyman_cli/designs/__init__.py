"""How units get arms."""
