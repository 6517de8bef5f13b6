# Copy this file to .github/workflows/ in the repository of your dbt project.
#
# Contract Court is not on PyPI. Set the repository variable COURT_PACKAGE to what pipx should install:
# a git URL with a commit (git+https://HOST/OWNER/contract-court@COMMIT), or a ./path in this repository.
name: Contract Court

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: contract-court-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  # Set this to "true" if some who can read pull requests may not see totals and sample rows.
  CONTRACT_COURT_NO_VALUES: "false"

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # A dbt-postgres project's migrations are rehearsed here. Its version must be no older than the source's,
    # and so must the runner's pg_dump. For another warehouse, delete `services` and this `env`.
    services:
      scratch:
        image: postgres:17
        env:
          POSTGRES_PASSWORD: scratch
        ports: ["127.0.0.1:55432:5432"]
        options: --health-cmd "pg_isready --host 127.0.0.1" --health-interval 2s --health-retries 30
    env:
      CONTRACT_COURT_SCRATCH_URL: postgresql://postgres:scratch@127.0.0.1:55432/template1
    defaults:
      run:
        shell: bash
        working-directory: . # the folder that holds dbt_project.yml
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      # Install dbt and its adapter as your project always does, and give the job read access to the source.
      - name: Install your dbt
        run: pip install -r requirements.txt

      # In an environment of its own, so that your dbt and its DuckDB stay as they are.
      - name: Install Contract Court
        env:
          PACKAGE: ${{ vars.COURT_PACKAGE }}
        run: pipx install "${PACKAGE:?Set the repository variable COURT_PACKAGE}"

      # The checkout is the pull request merged into its base branch. The event's base.sha can lag behind that.
      - name: Find the base commit
        run: |
          git rev-parse --verify --quiet HEAD^2 >/dev/null || { echo "Check out the merge commit" >&2; exit 2; }
          echo "BASE=$(git rev-parse HEAD^1)" >> "$GITHUB_ENV"

      - name: Compile the deployed models
        run: |
          head=$(git rev-parse HEAD)
          git checkout --quiet --detach "$BASE"
          dbt deps
          dbt compile --target-path "$RUNNER_TEMP/deployed"
          git checkout --quiet --detach "$head"

      - name: Compile the pull request's models
        run: |
          dbt deps
          dbt compile

      - name: Check the new migrations
        run: |
          contract-court check --new --base "$BASE" --state "$RUNNER_TEMP/deployed" \
            --annotations --format markdown --output "$RUNNER_TEMP/verdict.md"

      - name: Keep one comment up to date
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          # A fork's token cannot write. Its verdict is in the job's summary.
          CAN_COMMENT: ${{ github.event.pull_request.head.repo.full_name == github.repository }}
        run: |
          marker='<!-- contract-court -->'
          comment="$RUNNER_TEMP/comment.md"
          {
            echo "$marker"
            cat "$RUNNER_TEMP/verdict.md" || echo "### Contract Court reached no verdict: see the job's log"
          } > "$comment"
          cat "$comment" >> "$GITHUB_STEP_SUMMARY"
          [ "$CAN_COMMENT" = true ] || exit 0

          issues="repos/$GITHUB_REPOSITORY/issues"
          ours=".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))) | .id"
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | sed -n 1p)
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@"$comment"
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@"$comment"
          fi
