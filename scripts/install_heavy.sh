#!/usr/bin/env bash
# Installs what the tests marked `heavy` need. It is written for Debian, as root or with sudo.
set -euo pipefail
cd "$(dirname "$0")/.."
uv=.venv/bin/uv

# Trainers' own readers pin other versions of our libraries, so they get their own environment.
trainers=${CORPUSMILL_TRAINERS:-.venv-trainers}
test -x "$trainers/bin/python" || .venv/bin/python -m venv "$trainers"
"$trainers/bin/python" -m pip install --quiet --no-compile torch==2.13.0
$uv pip install --quiet --python "$trainers/bin/python" datatrove==0.10.1 datasets
$uv pip install --quiet --python "$trainers/bin/python" --no-deps megatron-core==0.16.1
