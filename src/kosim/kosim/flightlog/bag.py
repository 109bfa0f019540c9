"""The messages of a rosbag2, by topic."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from rosbags.highlevel import AnyReader

from kosim.errors import InputError
from kosim.flightlog import bag_types, ros_messages, topics
from kosim.flightlog.ros_messages import Message
from kosim.flightlog.truth import TruthTrack


def is_bag(path: Path) -> bool:
    return path.suffix in (".db3", ".mcap") or (path / "metadata.yaml").is_file()


class Bag:
    """Nothing stays open between calls."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as reader:
            self.counts = {topic: info.msgcount for topic, info in reader.topics.items() if info.msgcount}
            self.end_ns = reader.end_time

    def messages(self, types: Mapping[str, str]) -> Iterator[tuple[str, int, Message]]:
        """Topic, time of logging and message, in the logged order. `types` maps each topic wanted to its type."""
        with self._open() as reader:
            connections = [connection for connection in reader.connections if connection.topic in types]
            for connection in connections:
                if connection.msgtype != (wanted := types[connection.topic]):
                    raise InputError(f"{self.path}: {connection.topic} holds {connection.msgtype}, not {wanted}")
            if connections:  # Asked for none, the reader gives all.
                with closing(reader.messages(connections)) as messages:
                    for connection, logged_ns, data in messages:
                        yield connection.topic, logged_ns, reader.deserialize(data, connection.msgtype)

    def first(self, topic: str, type_name: str) -> tuple[int, Message] | None:
        """A topic's first message, after its time of logging."""
        return next(((logged_ns, message) for _, logged_ns, message in self.messages({topic: type_name})), None)

    @contextmanager
    def _open(self) -> Iterator[AnyReader]:
        try:
            with AnyReader([self.path], default_typestore=bag_types.typestore()) as reader:
                yield reader
        except InputError:
            raise
        except Exception as error:  # SQLite, zstd, YAML and the CDR parser each fail in a way of their own.
            raise InputError(f"{self.path} cannot be read as a bag: {error}") from error


def read_bag_truth(bag: Bag) -> TruthTrack:
    poses, headings = [], []
    for topic, _, message in bag.messages({topics.TRUTH_FIX: bag_types.NAV_SAT_FIX, topics.TRUTH_IMU: bag_types.IMU}):
        if topic == topics.TRUTH_FIX and (pose := ros_messages.read_truth(message)):
            poses.append(pose)
        elif topic == topics.TRUTH_IMU and (attitude := ros_messages.read_attitude(message)):
            headings.append((ros_messages.read_stamp(message), attitude.heading_deg))
    if not poses:
        raise InputError(f"{bag.path} has no fix on {topics.TRUTH_FIX}; give the truth with --truth")
    return TruthTrack(poses, headings)
