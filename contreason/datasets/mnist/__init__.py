"""The kind `images`: examples put together from MNIST digits."""
