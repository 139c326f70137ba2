"""Set-up for Rust, Go, Maven and Gradle.

Their checks fetch what they lack by themselves. Set-up does it first, because only set-up may reach
the further hosts that a project names. If it fails, the check will say why.
"""

import re
import shlex

from .files import Install, ProjectFiles

GRADLE_WORDS = frozenset(["gradle", "gradlew"])
GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")

_FETCH_ALL = (
    "allprojects { p -> p.tasks.register('fetchAll') { doLast { p.configurations.toList().each "
    "{ try { it.resolve() } catch (ignored) {} } } } }"
)


def cargo(files: ProjectFiles) -> Install | None:
    return _attempt("cargo fetch --quiet") if files.has("Cargo.toml") else None


def go(files: ProjectFiles) -> Install | None:
    has_modules = files.has("go.mod") and not files.has("vendor/modules.txt")
    return _attempt("go mod download") if has_modules else None


def maven(files: ProjectFiles) -> Install | None:
    command = f"{_wrapper(files, 'mvnw', 'mvn')} --batch-mode --quiet test-compile"
    return _attempt(command) if files.has("pom.xml") else None


def gradle(files: ProjectFiles) -> Install | None:
    if not any(map(files.has, GRADLE_FILES)):
        return None
    script = '"$TMPDIR/fetch-all.gradle"'
    options = f"--quiet -Dorg.gradle.configuration-cache=false --init-script {script}"
    program = _wrapper(files, "gradlew", "gradle")
    return _attempt(f"echo {shlex.quote(_FETCH_ALL)} > {script} && {program} {options} fetchAll")


def cargo_check(files: ProjectFiles) -> str | None:
    is_a_workspace = "workspace" in files.toml("Cargo.toml")
    return "cargo test" + " --workspace" * is_a_workspace if files.has("Cargo.toml") else None


def go_check(files: ProjectFiles) -> str | None:
    return "go test ./..." if files.has("go.mod") else None


def maven_check(files: ProjectFiles) -> str | None:
    return f"{_wrapper(files, 'mvnw', 'mvn')} -B test" if files.has("pom.xml") else None


def gradle_check(files: ProjectFiles) -> str | None:
    is_gradle = any(map(files.has, GRADLE_FILES))
    return f"{_wrapper(files, 'gradlew', 'gradle')} test" if is_gradle else None


def make_check(files: ProjectFiles) -> str | None:
    target = re.search(r"(?m)^(test|check) *:", files.text("Makefile"))
    return f"make {target[1]}" if target else None


def _wrapper(files: ProjectFiles, wrapper: str, program: str) -> str:
    return f"./{wrapper}" if files.has(wrapper) and program not in files.words else program


def _attempt(command: str) -> Install:
    return Install([f"({command} || true)"], [f"({command} || true)"])
