"""The window's panes, and the parts that they are drawn with."""
