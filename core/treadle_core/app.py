"""Puts an engine together: its settings, its database, and the services of the features."""

from collections.abc import Mapping

from treadle_core.config.settings import LiveSettings
from treadle_core.engine.engine import Engine
from treadle_core.engine.local import LocalEngine
from treadle_core.errors import Refused
from treadle_core.features.assistant.service import AssistantService
from treadle_core.features.children.service import ChildrenService
from treadle_core.features.learning.service import LearningService
from treadle_core.features.plan.service import PlanService
from treadle_core.features.race.service import RaceService
from treadle_core.features.review.service import ReviewService
from treadle_core.features.routines.service import RoutineService
from treadle_core.features.shipping.service import ShippingService
from treadle_core.store.connect import open_database
from treadle_core.store.sqlite import SQLite

FORK_SERVER = "treadle_core.fork_server"


def open_engine(environ: Mapping[str, str], *, despite_errors: bool = False) -> Engine:
    settings = LiveSettings(environ, despite_errors=despite_errors)
    home = settings.last_good().home
    try:
        home.create()
    except OSError as error:
        raise Refused(f"Treadle cannot use its home folder: {error}. Set TREADLE_HOME.") from None
    database = open_database(home, settings.last_good().env)
    kind: type[Engine] = LocalEngine
    if not isinstance(database, SQLite):
        from treadle_core.cluster.engine import ClusterEngine

        kind = ClusterEngine
    engine = kind(settings, database, FORK_SERVER)
    engine.add(
        AssistantService(engine),
        PlanService(),
        RoutineService(engine),
        RaceService(settings),
        ChildrenService(engine),
        ReviewService(),
        ShippingService(engine),
        LearningService(),
    )
    return engine
