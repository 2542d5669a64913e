"""Files to a knowledge base: includes, domains, symbols and typed statements."""
