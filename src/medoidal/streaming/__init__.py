"""Passes over a source, and the bounded state that they leave: a sample and a summary."""
