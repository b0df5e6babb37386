"""How records travel between processes: sockets, keys, the wire form and lifelines."""
