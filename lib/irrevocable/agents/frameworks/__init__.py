"""Agent systems: each in its own environment, driven as a worker, and metered by a proxy between it and the model."""

import argparse

from irrevocable.agents.frameworks.systems import SYSTEMS, find_system


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add `irrevocable install-framework` to the command line."""
    parser = commands.add_parser("install-framework", help="install agent systems, each in its own environment")
    parser.add_argument("names", nargs="+", metavar="NAME", help=f"{', '.join(SYSTEMS)}, or all")
    parser.set_defaults(command=_install)


def _install(options: argparse.Namespace) -> None:
    from irrevocable.agents.frameworks.installing import install

    systems = SYSTEMS.values() if options.names == ["all"] else [find_system(name) for name in options.names]
    for system in systems:
        print(f"{system.title} is in {install(system)}", flush=True)
