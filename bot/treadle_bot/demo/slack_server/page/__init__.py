"""The web page, on which a person acts as the operator."""
