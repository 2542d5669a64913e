"""Which concept values the labels pin down, found before any training. No torch."""
