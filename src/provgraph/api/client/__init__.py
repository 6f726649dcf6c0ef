"""The client of a provgraph server, which makes a remote space work like a local one."""
