"""Beliefs about the arms, and the rules that seek the best one."""
