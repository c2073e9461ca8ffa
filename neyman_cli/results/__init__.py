"""What each command returns, as typed records that are also its JSON."""
