"""What the embedder, the retriever and the pose node have in common."""

from pathlib import Path

from pydantic import Field
from rclpy.node import Node

from kosim.inference.encoder import Encoder
from kosim.localization.map_features import MapFeatures
from kosim.localization.messages import Prior
from kosim.localization.settings import LocalizerSettings
from kosim.maps.folder import Map
from kosim_msgs import msg
from kosim_ros import qos, topics
from kosim_ros.conversions import from_message


class MapStageSettings(LocalizerSettings):
    map: str = Field(min_length=1)
    """The folder from `kosim map build`."""

    def open_features(self, encoder: Encoder) -> MapFeatures:
        return MapFeatures.open(Map.open(Path(self.map).expanduser()), encoder)


class PriorListener:
    """Keeps the newest prior. Create it before the stage's own subscription, so that a waiting prior is taken first."""

    def __init__(self, node: Node) -> None:
        self.prior: Prior | None = None
        node.create_subscription(msg.Prior, topics.PRIOR, self._keep, qos.NEWEST)

    def _keep(self, message: msg.Prior) -> None:
        self.prior = from_message(Prior, message)
