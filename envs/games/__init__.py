"""The built-in games. In each, `game` is the environment and `picture` draws it."""
