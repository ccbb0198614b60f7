#!/usr/bin/env bash
# Installs what the tests marked `heavy` need. Written for Debian, as root, with micromamba for conda-forge's programs.
set -euo pipefail
cd "$(dirname "$0")/.."
uv=.venv/bin/uv
export PIP_DISABLE_PIP_VERSION_CHECK=1

retry() { "$@" || { sleep 5 && "$@"; } || { sleep 30 && "$@"; }; }

packages=(chromium chromium-driver firefox-esr fonts-noto-cjk gh iproute2 python3.11-doc tesseract-ocr)
install_programs() {
  if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    retry timeout 90 apt-get update -qq  # it has been seen to hang
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
  fi
  if ! ls .venv-programs/bin/{geckodriver,llama-server,weed} >/dev/null 2>&1; then
    retry micromamba create --quiet --yes --prefix "$PWD/.venv-programs" --channel conda-forge \
      actionlint geckodriver seaweedfs shellcheck 'llama.cpp=*=cpu*'
  fi

  # Trainers' own readers, and our dependencies at the versions that they allow. pip finds a CPU build of PyTorch
  # where one is set up.
  $uv venv --quiet --allow-existing --python .venv/bin/python .venv-trainers
  .venv/bin/python -m pip --python .venv-trainers/bin/python install --quiet --no-compile torch==2.13.0
  $uv pip install --quiet --python .venv-trainers/bin/python --requirement pyproject.toml \
    datasets datatrove==0.10.1 gguf transformers trl
  $uv pip install --quiet --python .venv-trainers/bin/python --no-deps llamafactory==0.9.5 megatron-core==0.16.1
}

install_programs &
programs=$!
$uv pip install --quiet --python .venv/bin/python --requirement requirements-extras.txt safetensors
# In a folder of its own, since Polars prefers it wherever it is found.
polars=$(.venv/bin/python -c 'import polars; print(polars.__version__)')
$uv pip install --quiet --python .venv/bin/python --no-deps --target .venv-rt64 "polars-runtime-64==$polars"
.venv/bin/python -m pip install --quiet --no-compile --constraint requirements.txt torch==2.13.0
wait $programs
