import pytest

from tests.harness.github import ACCOUNT, NAME, TOKEN
from tests.harness.repo import GIT_ENV
from treadle_core.admin.doctor.run_checks import Doctor
from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.features.shipping.state import ShippingSpec
from treadle_core.forges.addresses import Address
from treadle_core.forges.github.access import Access
from treadle_core.forges.model import ShipTarget
from treadle_core.workspace.git import Git


@pytest.mark.parametrize("base", [None, "main", "origin/main"])
@pytest.mark.parametrize("is_url", [False, True])
async def test_the_target_is_the_remotes_branch(world, github, base, is_url):
    url = f"{github.url}/{NAME}.git"
    github.clone.git("fetch")
    github.clone.git("remote", "set-url", "origin", url.replace("//", f"//x:{TOKEN}@"))
    if is_url:
        world.configure(projects={"shop": {"repo": url}})

    target = world.start(ship=True, base=base).spec[ShippingSpec].target

    assert target == ShipTarget(remote=url, base_branch="main", github=NAME)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda _, hub: hub.logins.update({TOKEN: "writer"}), f"as writer, and not as {ACCOUNT}"),
        (lambda _, hub: hub.logins.clear(), "GITHUB_TOKEN is valid"),
        (lambda _, hub: hub.permissions.clear(), "may not push"),
        (lambda _, hub: hub.fail("GET", "/user", 502), "Try again later"),
        (lambda world, _: world.env.pop("GITHUB_TOKEN"), "Set GITHUB_TOKEN"),
        (lambda world, _: world.configure(github={"account": ""}), r"under \[github]"),
        (lambda _, hub: hub.clone.git("remote", "remove", "origin"), "git remote add origin"),
        (lambda _, hub: hub.clone.git("switch", "--detach"), "is not one"),
        (lambda _, hub: hub.clone.git("switch", "-c", "draft"), "has no branch “draft”"),
        (lambda _, hub: hub.clone.commit({"new.txt": "new\n"}), "without passing any gate"),
    ],
)
async def test_what_could_not_ship_is_refused_before_any_spend(world, github, spoil, complaint):
    spoil(world, github)

    with pytest.raises(Refused, match=complaint):
        world.start(ship=True)

    assert world.engine.latest() == []


async def test_shipping_needs_a_project(world, github):
    with pytest.raises(Refused, match="needs a project"):
        world.start(ship=True, project="none")


async def test_a_bare_repository_with_no_origin_ships_to_itself(world, github):
    world.configure(projects={"shop": {"repo": str(github.bare)}})

    assert world.start(ship=True).spec[ShippingSpec].target == ShipTarget(
        remote=str(github.bare), base_branch="main"
    )


@pytest.mark.parametrize(
    "remote",
    [
        "git@GitHub.com:acme/shop.git",
        "ssh://git@github.com:22/acme/shop",
        "https://github.com/acme/shop/",
    ],
)
def test_every_spelling_names_the_same_repository(remote):
    assert (Address.of(remote).host, Address.of(remote).repository) == ("github.com", NAME)


@pytest.mark.parametrize(
    ("url", "gets_it"),
    [
        ("https://github.com/acme/shop.git", True),
        ("http://github.com/acme/shop.git", False),
        ("https://github.com:8443/acme/shop.git", False),
        ("https://github.com.example.org/acme/shop.git", False),
    ],
)
def test_git_is_given_the_token_for_the_configured_github_alone(tmp_path, url, gets_it):
    settings = Settings.read({"TREADLE_HOME": str(tmp_path), "GITHUB_TOKEN": TOKEN})
    fallback = "!echo username=operator; echo password=own; :"
    operators = {"GIT_CONFIG_KEY_0": "credential.helper", "GIT_CONFIG_VALUE_0": fallback}
    git = Git(Access.find(settings).for_git(GIT_ENV | operators | {"GIT_CONFIG_COUNT": "1"}, TOKEN))

    answer = git("credential", "fill", stdin=f"url={url}\n")

    assert f"password={TOKEN if gets_it else 'own'}" in answer


async def test_doctor_checks_the_account(world, github):
    assert next(Doctor(world.env).projects()).status == "ok"

    github.logins[TOKEN] = "writer"

    finding = next(Doctor(world.env).projects())
    assert (finding.check, finding.status) == ("github", "failed")
    assert "github.account" in finding.fix


async def test_doctor_finds_a_token_that_cannot_read_ci(world, github):
    github.scopes[TOKEN] = {"statuses": "read"}

    finding = next(Doctor(world.env).projects())

    assert (finding.check, finding.status) == ("github", "failed")
    assert f"the CI of {NAME}" in finding.detail
    assert "Actions" in finding.fix
