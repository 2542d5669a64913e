"""What a run believes of formulas."""
