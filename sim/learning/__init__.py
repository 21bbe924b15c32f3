"""Training the `learned` gain rule. Only `loss`, `engine` and `training` need JAX."""
