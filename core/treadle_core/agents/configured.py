"""What an agent from config.toml is given beyond the project's grants."""

from treadle_core.config.hosts import Host
from treadle_core.frozen import Frozen
from treadle_core.sandbox.cell import Cell


class ConfiguredAgent(Frozen):
    command: tuple[str, ...]
    env: dict[str, str]
    read: tuple[str, ...]
    links: tuple[tuple[str, str], ...]
    hosts: tuple[str, ...]

    def cell_from(self, cell: Cell) -> Cell:
        hosts = map(Host.parse, self.hosts)
        return cell.allowing(read=self.read, links=self.links, hosts=hosts, env=self.env)
