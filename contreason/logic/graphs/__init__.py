"""What rules conclude from the triples of a graph, found by joins."""
