import os
import subprocess

GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@localhost",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@localhost",
}


class Repo:
    """An operator's own repository."""

    def __init__(self, path, files=None):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main")
        if files is not None:
            self.commit(files)

    def git(self, *arguments):
        done = subprocess.run(
            ["git", "-c", "safe.directory=*", *arguments],
            cwd=self.path,
            env=GIT_ENV,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            if text.startswith("#!"):
                file.chmod(0o755)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD")

    def files(self, ref):
        return set(self.git("ls-tree", "-r", "-z", "--name-only", ref).split("\0")) - {""}

    def read(self, ref, name):
        return self.git("show", f"{ref}:{name}")
