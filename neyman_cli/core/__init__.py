"""What every layer needs: errors, options, seeds, safe text and files."""
