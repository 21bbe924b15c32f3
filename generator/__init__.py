"""From a spec and the files it names to a design, and from the design to C."""
