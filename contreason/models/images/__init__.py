"""Images as the inputs of networks."""
