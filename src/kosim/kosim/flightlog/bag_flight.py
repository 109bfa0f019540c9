"""A bag as a flight: its sensor topics, put through the grouper that the nodes use."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from kosim.errors import InputError
from kosim.flightlog import bag_types, ros_messages, topics
from kosim.flightlog.bag import Bag
from kosim.flightlog.grouper import Grouper
from kosim.flightlog.groups import ViewGroup
from kosim.flightlog.mounting import read_mounting
from kosim.flightlog.ros_messages import Message
from kosim.geometry.camera import Camera
from kosim.geometry.rig import Rig, load_rig


class BagFlight:
    """A `Flight`. Mountings come from `rig`, else `/tf_static`, else the default rig; lenses from `CameraInfo`."""

    def __init__(self, bag: Bag, rig: Rig | None = None) -> None:
        self._bag = bag
        self.warnings: list[str] = []
        self.rig = self._find_rig(rig)
        self._types = {topics.IMU: bag_types.IMU, topics.HEIGHT: bag_types.HEIGHT}
        for topic, type_name in self._types.items():
            if bag.first(topic, type_name) is None:
                self.warnings.append(f"{bag.path} has nothing on {topic}")
        self._cameras: dict[str, str] = {}
        for name in self.rig:
            self._types |= {topics.image(name): bag_types.IMAGE, topics.camera_info(name): bag_types.CAMERA_INFO}
            self._cameras |= {topics.image(name): name, topics.camera_info(name): name}
        logged_ns, stamp_ns = min(self._check_first_image(camera) for camera in self.rig.values())
        self.span_ns = stamp_ns, stamp_ns + bag.end_ns - logged_ns
        self.expected_groups = max(bag.counts[topics.image(name)] for name in self.rig)

    def groups(self) -> Iterator[ViewGroup]:
        grouper = Grouper(self.rig)
        faults: Counter[str] = Counter()
        for topic, logged_ns, message in self._bag.messages(self._types):
            try:
                groups = self._feed(grouper, topic, logged_ns, message)
            except InputError as error:
                faults[f"{topic}: {error}"] += 1
            else:
                yield from groups
        yield from grouper.flush()
        for name, health in grouper.health.items():
            faults.update({f"{topics.image(name)}: {cause.replace('_', ' ')}": n for cause, n in health.drops.items()})
        self.warnings += [f"left out {count} from {fault}" for fault, count in faults.items()]

    def _feed(self, grouper: Grouper, topic: str, logged_ns: int, message: Message) -> list[ViewGroup]:
        stamp_ns = ros_messages.read_stamp(message)
        if topic == topics.IMU:
            return grouper.add_attitude(stamp_ns, ros_messages.read_attitude(message), logged_ns)
        if topic == topics.HEIGHT:
            return grouper.add_height(stamp_ns, ros_messages.read_height(message), logged_ns)
        if self._types[topic] == bag_types.IMAGE:
            return grouper.add_image(self._cameras[topic], stamp_ns, ros_messages.read_image(message), logged_ns)
        grouper.set_lens(self._cameras[topic], ros_messages.read_lens(message))
        return []

    def _find_rig(self, given: Rig | None) -> Rig:
        bag = self._bag
        recorded = [name for topic in bag.counts if (name := topics.camera_of(topic))]
        if not recorded:
            held = ", ".join(bag.counts) or "no messages"
            raise InputError(f"{bag.path} has no images on /kosim/cam/<name>/image_raw; it holds {held}")
        transforms = {
            link.child_frame_id: link
            for _, _, message in bag.messages({} if given else {topics.TF_STATIC: bag_types.TRANSFORMS})
            for link in message.transforms
        }
        fallback, rig, assumed = given or load_rig(), {}, []
        for name in [name for name in fallback if name in recorded] + [n for n in recorded if n not in fallback]:
            _, info = bag.first(topics.camera_info(name), bag_types.CAMERA_INFO) or (0, None)
            try:
                lens = info and ros_messages.read_lens(info)
                mounted = info and lens and read_mounting(transforms, info.header.frame_id, name, lens)
            except (InputError, ValueError) as error:
                raise InputError(f"{bag.path}: camera {name}'s CameraInfo or transform is unusable: {error}") from error
            if mounted:
                rig[name] = mounted
            elif name in fallback:
                rig[name] = replace(fallback[name], lens=lens or fallback[name].lens)
                assumed.append(name)
            elif given:
                self.warnings.append(f"camera {name} is not in the rig, so its images are left out")
            else:
                raise InputError(f"{bag.path} does not say how camera {name} is mounted; give a rig file with --rig")
        if not rig:
            raise InputError(f"{bag.path} has cameras {', '.join(recorded)}, but the rig has {', '.join(fallback)}")
        if assumed and not given:
            self.warnings.append(
                f"{bag.path} does not say how {', '.join(assumed)} are mounted, so the default rig's places are "
                "assumed; give --rig if they differ"
            )
        return rig

    def _check_first_image(self, camera: Camera) -> tuple[int, int]:
        """Refuse a camera that could give no view. Returns its first image's time of logging, and stamp."""
        topic, lens = topics.image(camera.name), camera.lens
        for _, logged_ns, message in self._bag.messages({topic: bag_types.IMAGE}):
            if not len(message.data):  # Cameras and simulators send the odd empty frame.
                continue
            try:
                ros_messages.read_image(message)
            except InputError as error:
                raise InputError(f"{self._bag.path}: {topic}: {error}") from error
            if (message.width, message.height) != (lens.width, lens.height):
                raise InputError(
                    f"{self._bag.path}: {topic} is {message.width} x {message.height}, "
                    f"but its CameraInfo or rig says {lens.width} x {lens.height}"
                )
            return logged_ns, ros_messages.read_stamp(message)
        raise InputError(f"{self._bag.path}: every image on {topic} is empty; leave that camera out with --rig")
