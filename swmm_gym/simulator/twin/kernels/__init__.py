"""The compiled code of the twin. Each kind of element has a file."""
