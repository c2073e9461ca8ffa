"""What an experiment is: its units, their outcomes, and how they got their arms."""
