"""The shell that runs set-up, checks and services."""

import os

SHELL = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
