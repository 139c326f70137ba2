import pytest
from pydantic import BaseModel

from treadle_core.masking import Masker

BODY = "Ab1" * 12
TOKENS = [
    *(f"{prefix}{BODY}" for prefix in ("xoxb-", "xoxp-", "xapp-1-", "sk-ant-api03-", "sk-proj-")),
    *(f"{prefix}{BODY}" for prefix in ("sk-", "sk_live_", "ghp_", "github_pat_", "glpat-", "npm_")),
    "AKIA" + "A1" * 8,
    "AIza" + BODY[:35],
]


@pytest.mark.parametrize("token", TOKENS)
def test_common_token_shapes_are_masked_wherever_they_stand(token):
    for form in ("{}", "key={}, next", '"{}"', '"line\\n{}"', "?q=key%3D{}&", "MY_{} x"):
        assert Masker()(form.format(token)) == form.format("[secret]")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgres://shop:hunter2@db/shop", "postgres://[secret]@db/shop"),
        ("redis://:p@ss@db:6379", "redis://[secret]@db:6379"),
        (f"Bearer eyJ{BODY}.eyJ{BODY}.{BODY}", "Bearer [secret]"),
        (f"hooks.slack.com/services/T0/B0/{BODY}", "hooks.slack.com/services/[secret]"),
        (f"-----BEGIN OPENSSH PRIVATE KEY-----\n{BODY}", "[secret]"),
        (
            "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n"
            f"{BODY}\n-----END RSA PRIVATE KEY----- next",
            "[secret] next",
        ),
    ],
)
def test_passwords_and_keys_are_masked_whole(text, shown):
    assert Masker()(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "task-proj-a-long-name-of-a-branch risk_live_dashboard_for_everyone",
        "http://localhost:3000/a@b git@example.com:shop.git ssh://git@example.com/shop",
        "3f786850e387550fdab836ed7e6dc881de23001b a dummy key",
        "-----BEGIN CERTIFICATE-----\nAAAA",
    ],
)
def test_ordinary_text_is_left_alone(text):
    mask = Masker(["dummy", ""])

    assert (mask(text), mask.finds(text)) == (text, False)


def test_known_secrets_are_masked_whatever_they_hold():
    mask = Masker(["a.b*c(d)[e", "a.b*c(d)[e-and-more", " with-a-line-end\n"])

    assert mask("a.b*c(d)[e-and-more,a.b*c(d)[e,with-a-line-end") == "[secret],[secret],[secret]"


def test_every_string_of_a_model_is_masked():
    class Node(BaseModel):
        text: str
        children: tuple["Node", ...] = ()
        table: dict[str, list[str]] = {}

    node = Node(text="a", children=(Node(text=TOKENS[0], table={"k": [TOKENS[0]]}),))

    assert Masker().model(node).children == (Node(text="[secret]", table={"k": ["[secret]"]}),)


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "unit",
    ["eyJ", "_eyJ", "eyJaaaaaaaaaaa.", "://", "://a:" + "b" * 300, "sk-", "-----BEGIN ", "A", "-"],
    ids=lambda unit: unit[:12],
)
def test_long_hostile_text_is_got_through(unit):
    hostile = unit * (1_000_000 // len(unit))

    for start in ("", "-----BEGIN PRIVATE KEY-----"):
        assert Masker()(f"{start}{hostile}; {TOKENS[0]}").endswith("; [secret]")


@pytest.mark.parametrize(
    ("address", "holds_back"),
    [
        ("postgresql://{user}:{password}@{host}", False),
        ("postgres://app:$DB_PASSWORD@db.shop.net", False),
        ("postgres://postgres:postgres@localhost/test", False),
        ("amqp://user:password@mq.shop.net", False),
        ("https://ann:correct-horse@www.example.com", False),
        ("postgres://app:s3cr%21t-9000@db.shop.net", True),
        ("postgres://app:the-known-one@localhost", True),
        ("postgres://app:s3cr3t-9000@prod-db:5432/shop", True),
        ("redis://:s3cr3t-9000@cache", True),
        ("postgres://app:s3cr3t-9000@[fd00::5]/shop", True),
        ("postgres://postgres:postgres@db.shop.net", True),
        ("postgres://postgres:postgres@db/test", False),
        ("postgres://app:s3cr3t-9000@localhost:5432", False),
        ("postgres://app:s3cr3t-9000@[::1]", False),
        ("postgres://user:mypassword@host:port/name", False),
    ],
)
def test_only_a_login_that_could_be_real_holds_work_back(address, holds_back):
    assert Masker(["the-known-one"]).finds(address) == holds_back


def test_secrets_that_overlap_leave_no_end_behind():
    mask = Masker(["left-shared", "shared-right", "in-a-token"])
    assert mask("a left-shared-right b") == "a [secret] b"
    assert mask("xoxb-1234567890-in-a-token-tail, in-a-token") == "[secret], [secret]"
