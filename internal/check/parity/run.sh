#!/bin/sh
# Compares the backends in bin with Paddle. PYTHON names an interpreter that has
# oracle/requirements.txt installed; without it, they go into .venv-peers.
# SEED and COUNT choose the calls. With "record", it rewrites testdata instead.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../../..

if [ -z "${PYTHON:-}" ]; then
	PYTHON=$root/.venv-peers/bin/python
	[ -x "$PYTHON" ] || python3 -m venv "$root/.venv-peers"
	"$PYTHON" -m pip install --quiet --disable-pip-version-check -r "$here/oracle/requirements.txt"
fi
listed=$(mktemp) cases=$(mktemp)
trap 'rm -f "$listed" "$cases"' EXIT
"${GO:-go}" test -C "$here" -count=1 -run CasesForTheOracle . -listed "$listed"
oracle() { GLOG_minloglevel=2 "$PYTHON" -B -W ignore "$here/oracle/generate.py" --listed "$listed" "$@"; }

if [ "${1:-}" = record ]; then
	oracle "$here/testdata/paddle.jsonl" --count 8 --longest 4
	exit
fi
oracle "$cases" --seed "${SEED:-1}" --count "${COUNT:-200}"
"${GO:-go}" test -C "$here" -count=1 -v . -cases "$cases" -backends "$root/bin"
