# dvc.yaml runs this when `preflight` fails. If the cause is that corpusmill could not start, it says so.
python -c "import corpusmill.pipeline.running" 2>/dev/null || cat >&2 <<END
corpusmill: DVC runs each stage with the first \`python\` on PATH ($(command -v python || echo there is none)), \
which does not have corpusmill. Activate corpusmill's environment, as with \`source .venv/bin/activate\`, and run this again.
END
exit 1
