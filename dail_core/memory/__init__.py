"""Which images stay. One module for each rule, named as in `memory.selection`, and shared parts."""
