"""The `tallib` command. Each subcommand imports what it needs when it runs, so that help is instant."""

from tallib.cli.main import main

__all__ = ["main"]
