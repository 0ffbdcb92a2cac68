"""The `signing-at-scale` command."""
