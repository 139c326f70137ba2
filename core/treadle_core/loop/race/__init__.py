"""Races: one loop to the outside, made of attempts that are loops of their own."""
