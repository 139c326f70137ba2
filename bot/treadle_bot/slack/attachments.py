"""The files that go along with a view."""

from treadle_bot.slack.web import Web
from treadle_bot.views.parts import Listing, View
from treadle_core.masking import Masker

MAX_FILES = 10


def attachments(view: View, mask: Masker) -> list[tuple[str, bytes]]:
    long = [part for part in view.parts if isinstance(part, Listing) and part.is_long]
    texts = [(part.file_name, mask(part.text).encode()) for part in long]
    made = [(path.name, path.read_bytes()) for path in view.files if path.is_file()]
    if view.chart:
        # Imported here, because it is slow and large, and most posts have no chart.
        from treadle_bot.slack.charts import as_png

        made.insert(0, (view.chart.file_name, as_png(view.chart)))
    # Slack refuses an empty file.
    return [(name, content) for name, content in [*made, *texts] if content][:MAX_FILES]


async def stage(web: Web, files: list[tuple[str, bytes]]) -> list[dict[str, str]]:
    return [{"id": await web.stage_file(name, content), "title": name} for name, content in files]
