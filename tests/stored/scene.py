"""What a stored home's configuration names. None of it depends on where the home is."""

from tests.harness.world import CHECK

REPO = "https://git.invalid/shop"
# It acts as its goal says until RESUMED is set, and then simply gets the work done.
AGENT = r"""
prompt=$(cat)
status() { sed -i "s/^status: .*/status: $1/" "$TREADLE_STATE_FILE"; }
report() { echo "{\"cost_usd\": 0.25$1}" > "$TREADLE_RESULT_FILE"; }
report
if [ $TREADLE_ROLE != worker ]; then
    case "$prompt" in *"be rejected"*) verdict=reject;; *) verdict=accept;; esac
    report ", \"verdict\": \"$verdict\""; exit
fi
if [ "$RESUMED" ]; then echo fixed > app.txt; echo 1 > score; status done; exit; fi
case "$prompt" in *"> idle"*) exit;; esac
echo "tick $TREADLE_TICK" >> work.txt
case "$prompt" in
    *"> fix"*) echo fixed > app.txt; status done;;
    *"> cheat"*) echo fixed > app.txt; echo > tests/test_app.txt; touch AGENTS.md; status done;;
    *"> ask"*) status 'blocked\nquestion: Which one?';;
    *"> be limited"*) report ', "retry_after_s": 600000';;
    *"> crash"*) exit 1;;
    *"> hang"*) touch hanging; sleep 600;;
    *"> improve"*) echo fixed > app.txt; echo 50 > score;;
esac
"""
FILES = {"app.txt": "broken\n", "score": "100\n", "tests/test_app.txt": "a test\n"}
CONFIG = {
    "operators": ["U0OPERATOR"],
    "defaults": {"agent": "script"},
    "projects": {"shop": {"repo": REPO, "check": CHECK}},
    "agents": {
        name: {"command": ["bash", "-c", AGENT], "env": ["RESUMED"]}
        for name in ("script", "limited")
    },
}


def reaching(path):
    """The variables with which git finds the project's URL at this path."""
    rule = {"GIT_CONFIG_KEY_0": f"url.{path}.insteadOf", "GIT_CONFIG_VALUE_0": REPO}
    return {"GIT_CONFIG_COUNT": "1", **rule}
