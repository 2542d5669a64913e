"""Link prediction: training on a graph, and ranking its held-out triples."""
