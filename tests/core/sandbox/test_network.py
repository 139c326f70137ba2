"""Every target here is a server of the test's own: on loopback, or in its own namespaces."""

import socket

import psutil
import pytest

from tests.harness.machine import LOCAL_PORT, OWN, PRIVATE, PUBLIC
from tests.harness.web import TOKEN
from tests.harness.world import CHECK
from treadle_bot.views.buttons import decisions
from treadle_core.agents.providers import hosts_of_provider
from treadle_core.config.hosts import Host
from treadle_core.errors import Refused
from treadle_core.loop.events import Approve, Reject
from treadle_core.sandbox.network.addresses import AddressScope, reach_of

PUBLIC_ONES = {"public.test/80", "public.test/8080", "other.test/80", f"{PUBLIC}/80"}
NEARBY = {"intranet.test/80", "db.corp.test/8080", f"{PRIVATE}/80"}
LOCAL = {f"localhost/{LOCAL_PORT}", f"{OWN}/{LOCAL_PORT}"}
# Notes each target that answers. Bash knows nothing of proxies.
REACH = r"""#!/bin/bash
for target in {targets}; do
    (exec 3<> /dev/tcp/$target && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep -q Hello <&3) \
        2> /dev/null && echo $target >> {traces}/$1
done
touch {traces}/$1
"""


def with_probe(world, **keys):
    targets = " ".join(sorted(PUBLIC_ONES | NEARBY | LOCAL))
    probe = REACH.format(targets=targets, traces=world.traces)
    return world.project({"app.txt": "broken\n", "reach": probe}, **keys)


def reached(world, stage):
    return set((world.traces / stage).read_text().split())


async def test_only_set_up_on_the_base_reaches_public_hosts(world, any_machine):
    with_probe(world)
    world.agent("./reach agent; fix")
    setup = f"{CHECK} || ./reach set-up"

    loop = await world.json("run", "fix", "--setup", setup, "--check", f"{CHECK} && ./reach check")

    assert loop["verified"]
    assert reached(world, "set-up") == PUBLIC_ONES
    assert reached(world, "agent") == reached(world, "check") == set()
    assert any_machine.local.requests() == []
    assert {"public.test", f"{PRIVATE}:80", f"localhost:{LOCAL_PORT}"} <= {*loop["refused_hosts"]}


@pytest.mark.parametrize(
    ("hosts", "expected"),
    [
        (["*"], PUBLIC_ONES),
        (
            ["HTTPS://Public.Test:8080/path", "*.corp.test", f"127.0.0.1:{LOCAL_PORT}"],
            {"public.test/8080", "db.corp.test/8080", f"localhost/{LOCAL_PORT}"},
        ),
        (
            ["public.test", PRIVATE, "localhost"],
            {"public.test/80", "public.test/8080", f"{PRIVATE}/80", f"localhost/{LOCAL_PORT}"},
        ),
    ],
)
async def test_a_grant_opens_what_it_names_and_no_more(world, machine, hosts, expected):
    with_probe(world, hosts=hosts)
    world.agent("./reach agent; fix")

    await world.json("run", "fix", "--check", CHECK)

    assert reached(world, "agent") == expected


async def test_a_loop_with_no_project_reaches_public_hosts_only(world, machine):
    probe = with_probe(world).read("HEAD", "reach").replace(str(world.traces), ".")
    (world.root / "reach").write_text(probe)
    world.agent(
        f"bash {world.root}/reach agent; cat agent; claim done", read=[f"{world.root}/reach"]
    )

    loop = await world.json("run", "research", "--project", "none")

    [tick] = await world.json("log", loop["id"])
    assert (PUBLIC_ONES | NEARBY | LOCAL) & {*tick["output"].split()} == PUBLIC_ONES


async def test_later_set_ups_reach_what_the_first_needed_and_nothing_new(world, machine):
    # It waits for the answer. A host is noted only once the connection has been carried outside.
    ask = r"printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep -q Hello <&3"
    first = f"#!/bin/bash\nexec 3<> /dev/tcp/public.test/80 && {ask}\n"
    with_probe(world, setup="./install").commit({"install": first})
    world.agent("echo './reach later' >> install; fix")
    world.configure(projects={"shop": {"release": ["install"]}})

    loop = await world.json("run", "fix", "--check", CHECK)

    assert loop["verified"]
    assert reached(world, "later") == {"public.test/80"}
    assert (await world.json("hosts"))["for_setup"] == ["public.test:80"]


async def test_a_first_check_that_is_refused_a_host_waits_and_can_have_it(world, machine):
    world.project(check=f"echo > /dev/tcp/public.test/80 && {CHECK}")
    world.agent("fix; claim done")

    waiting = await world.json("run", "fix")

    assert (waiting["reason"], waiting["refused_hosts"]) == ("network", ["public.test"])
    assert world.runs() == []
    await world.cli("approve", waiting["id"], "Public.Test")
    assert (await world.json("watch", waiting["id"]))["verified"]
    assert (await world.json("hosts", "forget", "public.test"))["allowed"] == []
    assert (await world.json("run", "fix"))["reason"] == "network"


@pytest.mark.usefixtures("level")
async def test_the_operators_proxy_is_used_and_its_password_stays_outside(world, machine):
    world.env |= dict.fromkeys(["HTTPS_PROXY", "http_proxy"], f"http://me:{TOKEN}@proxy.test:3128")
    world.env["SSL_CERT_FILE"] = str(machine.authority)
    get = "import sys, urllib.request as u; assert u.urlopen(sys.argv[1]).read() == b'Hello'"
    world.project(hosts=["public.test"])
    world.agent(f"""
        for scheme in http https; do python -c "{get}" $scheme://public.test/ || exit; done
        env | grep {TOKEN[:9]} || fix
    """)

    assert (await world.json("run", "fix", "--check", CHECK, "--max-ticks", "1"))["verified"]
    asked = [(method, path) for method, _, path, _ in machine.internet.requests()]
    assert {("GET", "http://public.test/"), ("CONNECT", "public.test:443")} <= {*asked}


@pytest.fixture
def needs_a_port(world, site, namespaces):
    world.project(check=f"echo > /dev/tcp/localhost/{site.port} && {CHECK}")
    world.agent("fix; claim done")
    return f"localhost:{site.port}"


async def test_an_allowed_port_holds_for_the_projects_later_loops(world, needs_a_port):
    loop = await world.run()

    assert (loop.reason, world.runs()) == ("network", [])
    assert [one.label for one in decisions(loop)] == [f"Allow {needs_a_port}", "Go without", "Stop"]
    with pytest.raises(Refused, match="waits only for"):
        world.engine.control(loop.id, Approve(by="operator", host="*"))
    assert (await world.drive(world.engine.control(loop.id, Approve(by="operator")))).is_verified
    assert (await world.run()).is_verified


@pytest.mark.parametrize("command", ["setup", "check"])
async def test_set_up_and_the_projects_own_check_are_asked_about_too(world, needs_a_port, command):
    call = f"echo > /dev/tcp/{needs_a_port.replace(':', '/')}"
    world.configure(projects={"shop": {"check": "true", command: call}})

    assert (await world.run(check=CHECK)).state.reason.obstacle.hosts == (needs_a_port,)


async def test_a_declined_port_is_not_asked_for_again_and_is_told_of(world, needs_a_port):
    world.engine.control((await world.run()).id, Reject(by="operator"))

    loop = await world.run(max_ticks=2)

    assert (loop.phase, loop.refused_hosts) == ("exhausted", (needs_a_port,))
    assert f"refused connections to {needs_a_port}" in world.prompt(loop, 2)
    assert f"The sandbox refused {needs_a_port}" in (await world.cli("status", loop.id)).stdout


@pytest.mark.usefixtures("namespaces")
async def test_a_granted_port_is_reached_where_it_listens_on_ipv6_alone(world, namespaces):
    if not socket.has_dualstack_ipv6():
        pytest.skip("This machine has no IPv6.")
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as server:
        port = server.getsockname()[1]
        world.project(hosts=[f"localhost:{port}"])
        world.agent("fix")
        await world.run(check=f"echo hello > /dev/tcp/::1/{port}; sleep 0.5; {CHECK}")
        server.settimeout(10)
        with server.accept()[0] as link:
            assert link.recv(5) == b"hello"


async def test_a_port_on_which_nothing_listens_is_no_reason_to_wait(world):
    world.project()
    world.agent("fix")

    assert (await world.run(check=f"echo > /dev/tcp/localhost/1; {CHECK}")).is_verified


@pytest.mark.usefixtures("namespaces")
async def test_what_the_hidden_check_is_refused_is_told_to_nobody(world, site):
    world.project(hidden_check=f"echo > /dev/tcp/localhost/{site.port}")
    world.agent("fix")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.proof.hidden_check_passed, loop.refused_hosts) == (False, ())


@pytest.mark.usefixtures("namespaces")
async def test_an_agent_reaches_its_own_provider_and_the_check_does_not(world, site):
    world.env |= {"MY_API_KEY": "agent-canary-1234", "MY_BASE_URL": f"{site.url}/v1"}
    call = f"echo > /dev/tcp/127.0.0.1/{site.port}"
    world.project()
    world.agent(f"{call} && fix", env=["MY_API_KEY", "MY_BASE_URL"])

    assert (await world.run(check=f"{CHECK} && ! {call}")).is_verified


@pytest.mark.parametrize(
    ("arguments", "env", "hosts"),
    [
        ([], {}, ()),
        ([], {"LOG_LEVEL": "debug"}, ()),
        ([], {"OPENAI_API_KEY": "k"}, ("api.openai.com:443",)),
        ([], {"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://llm.corp/v1"}, ("llm.corp:443",)),
        ([], {"ACME_TOKEN": "k"}, ("*",)),
        ([], {"ANTHROPIC_API_KEY": "k", "SENTRY_TOKEN": "k"}, ("api.anthropic.com:443",)),
        ([], {"ACME_TOKEN": "k", "CONFIG": '{"$schema": "https://docs.test/a"}'}, ("*",)),
        ([], {"ACME_TOKEN": "k", "CONFIG": '{"baseURL": "http://gpu:81/v1"}'}, ("gpu:81",)),
        (["--api-base", "http://127.0.0.1:81"], {"KEY": "k"}, ("localhost:81",)),
        ([], {"OLLAMA_HOST": "gpu:11434"}, ("gpu:11434",)),
    ],
)
def test_an_agents_provider_is_found_in_its_settings(arguments, env, hosts):
    assert hosts_of_provider(arguments, env) == hosts


@pytest.mark.parametrize(
    ("addresses", "reach"),
    [
        (
            "127.0.0.2 0.0.0.0 169.254.1.1 ::1 :: fe80::1%1 ::ffff:127.0.0.1 224.0.0.1",
            AddressScope.LOCAL,
        ),
        (
            "10.0.0.1 172.31.0.1 192.168.9.9 100.64.0.1 fd00::1 64:ff9b::10.0.0.1",
            AddressScope.PRIVATE,
        ),
        ("198.51.100.7 172.32.0.1 2001:db8::1", AddressScope.PUBLIC),
    ],
)
def test_addresses_are_told_apart_however_they_are_written(addresses, reach, monkeypatch):
    monkeypatch.setattr(psutil, "net_if_addrs", dict)

    assert {*map(reach_of, addresses.split())} == {reach}


@pytest.mark.parametrize("typed", ["", "a b", "a:0", "a:x", "*a.test", "a.*", "10.0.0.0/8", "a..b"])
def test_what_is_no_host_is_refused(typed):
    with pytest.raises(ValueError, match="needs hosts such as"):
        Host.parse(typed)


def test_a_wildcard_covers_subdomains_only():
    covered = [
        name
        for name in ("a.corp.test", "a.b.corp.test", "corp.test", "evilcorp.test", "corp.test.evil")
        if Host.parse("*.corp.test").covers(Host(name, 443))
    ]

    assert covered == ["a.corp.test", "a.b.corp.test"]
