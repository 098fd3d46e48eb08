"""Blind studies: several models and several people answer the same items, and a report compares them."""
