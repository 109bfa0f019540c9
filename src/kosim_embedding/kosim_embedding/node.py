"""The embedder node: `/kosim/views` to `/kosim/embedding`."""

from kosim.flightlog.groups import ViewGroup
from kosim.inference.encoder import Encoder
from kosim.localization.embedder import Embedder
from kosim.localization.settings import LocalizerSettings
from kosim_msgs import msg
from kosim_ros import qos, topics
from kosim_ros.conversions import from_message, to_message
from kosim_ros.parameters import SettingsNode
from kosim_ros.readiness import announce_when_ready
from kosim_ros.stages import PriorListener


class EmbedderNode(SettingsNode[LocalizerSettings]):
    def __init__(self) -> None:
        super().__init__("embedder", LocalizerSettings)
        self._embedder = Embedder(Encoder(self.settings.encoder), self.settings)
        self._output = self.create_publisher(msg.Embedding, topics.EMBEDDING, qos.NEWEST)
        self._track = PriorListener(self)
        self.create_subscription(msg.ViewGroup, topics.VIEWS, self._embed, qos.NEWEST)
        announce_when_ready(self, {self._output: 1})

    def _embed(self, message: msg.ViewGroup) -> None:
        embedding = self._embedder.embed(from_message(ViewGroup, message), self._track.prior)
        self._output.publish(to_message(embedding))
