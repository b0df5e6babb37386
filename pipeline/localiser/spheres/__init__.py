"""The fit of spheres of any size and index, and of objects that are not spheres."""
