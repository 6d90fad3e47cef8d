"""From a design to stored runs, and from stored runs to tables."""
