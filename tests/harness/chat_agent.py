"""A small agent that is only a command, and speaks OpenAI's Chat Completions."""

import json
import os
import subprocess
import sys
from urllib.request import Request, urlopen


def ask(messages):
    body = {"model": os.environ["TREADLE_MODEL"], "messages": messages, "tools": [{}]}
    key = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    with urlopen(Request(url, json.dumps(body).encode(), key)) as answer:
        return json.load(answer)["choices"][0]["message"]


if __name__ == "__main__":
    messages = [{"role": "user", "content": sys.stdin.read()}]
    while "tool_calls" in (reply := ask(messages)):
        command = json.loads(reply["tool_calls"][0]["function"]["arguments"])["command"]
        print(command, flush=True)
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        messages += [reply, {"role": "tool", "content": done.stdout}]
