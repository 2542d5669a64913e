"""One typed table, whatever it is read from: cells, numbers, conditions and splits. No torch."""
