from config.settings.accounts import *  # noqa: F403
from config.settings.api import *  # noqa: F403
from config.settings.application import *  # noqa: F403
from config.settings.deployment import *  # noqa: F403
from config.settings.theme import *  # noqa: F403
