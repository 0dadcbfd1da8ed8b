"""Stubs for the protocol, made by generate.sh."""
