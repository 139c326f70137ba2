"""Workers as processes of their own, each with a home that no other can see."""

from contextlib import suppress

import psutil

from tests.harness.waiting import until


class Farm:
    def __init__(self, world, lease="3s"):
        self.world = world
        self.processes = {}
        world.configure(workers={"lease": lease})

    async def start(self, *names, **env):
        for name in names:
            self.processes[name] = self.world.spawn_worker(name, **env)
        await until(lambda: {*map(self.name, names)} <= self._alive())

    def name(self, machine):
        file = self.world.root / f"machine-{machine}" / "worker-name"
        return file.read_text() if file.exists() else None

    def machine_of(self, loop):
        worker = self.world.engine.worker_of(loop)
        return next((machine for machine in self.processes if worker == self.name(machine)), None)

    def kill(self, machine):
        """The worker and all of its ticks at one instant, as when the power fails."""
        process, doomed = self.processes.pop(machine), []
        with suppress(psutil.NoSuchProcess):
            (worker := psutil.Process(process.pid)).suspend()
            doomed = [worker, *worker.children(recursive=True)]
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for one in doomed:
                with suppress(psutil.NoSuchProcess):
                    act(one)
        process.wait()

    def _alive(self):
        return {member.name for member in self.world.engine.workers() if member.silent_s < 1}
