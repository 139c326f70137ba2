"""Git remotes, and the sites such as GitHub that host them."""
