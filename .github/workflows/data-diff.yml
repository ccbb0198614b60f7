# Posts what a pull request does to the data, and fails if a budget in params.yaml is broken.
# It builds nothing and needs no DVC remote: `dvc repro` writes reports/, and the author commits that.
#
# Set the repository variable CORPUSMILL_GIT_URL to the git URL of corpusmill, with `@TAG` to pin it.
name: Data diff

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: data-diff-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  diff:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # HEAD is the pull request merged into its base, and the base is its first parent
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install
        env:
          URL: ${{ vars.CORPUSMILL_GIT_URL }}
        run: |
          if [ -n "$URL" ]; then
            pip install --quiet "git+${URL#git+}"
          elif [ -f corpusmill/run.py ]; then
            pip install --quiet .
          else
            echo "::error::Set the repository variable CORPUSMILL_GIT_URL to the git URL of corpusmill."
            exit 1
          fi

      - name: Compare
        run: |
          git branch --force "$GITHUB_BASE_REF" HEAD^1
          corpusmill diff "$GITHUB_BASE_REF" HEAD --markdown | tee "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"

      - name: Comment
        # A fork's token cannot write, so its diff is in the job's summary alone.
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          MARK: <!-- corpusmill diff -->
        run: |
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          body="$MARK"$'\n'"$(cat "$RUNNER_TEMP/diff.md")"
          ours='.[] | select(.user.type == "Bot" and (.body | startswith(env.MARK))) | .id'
          comment=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)
          if [ -n "$comment" ]; then
            gh api --silent --method PATCH "$issues/comments/$comment" --raw-field body="$body"
          elif ! git diff --quiet HEAD^1 HEAD -- params.yaml dvc.lock reports; then
            gh api --silent --method POST "$issues/$NUMBER/comments" --raw-field body="$body"
          fi

      - name: Check the budgets
        run: corpusmill diff "$GITHUB_BASE_REF" HEAD --check
