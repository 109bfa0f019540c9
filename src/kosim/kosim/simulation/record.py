"""A simulated flight into a bag."""

from kosim.flightlog.bag_writer import BagWriter
from kosim.progress import Progress, silent
from kosim.simulation.flight import Flight


def record(flight: Flight, bag: BagWriter, progress: Progress = silent) -> None:
    """Write each capture as the bridge would publish it: the sensors, and the truth on topics of its own."""
    progress("Recording", 0, len(flight))
    for done, capture in enumerate(flight, 1):
        bag.write_group(capture.group)
        bag.write_truth(capture.truth)
        progress("Recording", done, len(flight))
