"""The rows that defaults are induced from, each with the value to explain and its conditions."""
