"""The one API that front ends call, and the runner that carries its decisions out."""
