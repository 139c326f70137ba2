"""Homes that released versions made. Every later version must open them, so none is ever remade."""
