"""The one family of errors that users see. A message names the offending file or value, and the mend."""


class KosimError(Exception):
    """Something that the user can put right. The command line prints it without a traceback."""


class InputError(KosimError):
    """A rig, table, bag, route or setting is unusable."""


class MapError(KosimError):
    """Imagery cannot become a map, or a map folder cannot be opened."""


class ModelError(KosimError):
    """Weights are missing or unusable, or two stages hold different ones."""


class SimulatorError(KosimError):
    """The simulator cannot be reached, or refused a call."""


class LinkError(KosimError):
    """The link to the autopilot cannot be opened, or has failed."""
