"""Reads PROV that other systems wrote, in any of its syntaxes."""
