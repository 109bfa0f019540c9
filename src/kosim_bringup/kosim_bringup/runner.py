"""Starts what `sim_flight.launch.py` starts, with the same NAME:=VALUE arguments, without the `launch` package."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ament_index_python.packages import get_package_prefix

from kosim.errors import InputError, KosimError
from kosim.settings import validate
from kosim_bringup.graph import NodeSpec, failure

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_KILL_AFTER_S = 10


@contextmanager
def running(
    nodes: Sequence[tuple[NodeSpec, Path]], environment: Mapping[str, str]
) -> Iterator[dict[str, subprocess.Popen]]:
    """Each node as a process of its own, by name. None outlives the block."""
    processes = {}
    try:
        for node, parameters in nodes:
            program = Path(get_package_prefix(node.package), "lib", node.package, node.executable)
            command = [sys.executable, str(program), "--ros-args", "--params-file", str(parameters)]
            command += [word for own, used in node.remappings.items() for word in ("-r", f"{own}:={used}")]
            processes[node.executable] = subprocess.Popen(command, env={**os.environ, **environment})
        yield processes
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(_KILL_AFTER_S)
            process.kill()
            process.wait()


def _fly(words: Sequence[str]) -> str | None:
    # Imported here, where Ctrl-C during the seconds that it takes is caught.
    from kosim_bringup.flight import FlightArguments, prepare

    if bad := [word for word in words if ":=" not in word]:
        raise InputError(f"{bad[0]!r} is not NAME:=VALUE; the names are {', '.join(FlightArguments.model_fields)}")
    arguments = validate(FlightArguments, dict(word.split(":=", 1) for word in words), "argument")
    with prepare(arguments) as flight, running(flight.nodes, flight.environment) as processes:
        while True:
            for name, process in processes.items():
                with suppress(subprocess.TimeoutExpired):
                    return failure(name, process.wait(0.05))


def _interrupt(*_: object) -> None:
    """Once only, so that a second Ctrl-C cannot cut the clean-up short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def main() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    try:
        problem = _fly(sys.argv[1:])
    except KosimError as error:
        problem = str(error)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    sys.exit(problem and f"sim_flight: {problem}")
