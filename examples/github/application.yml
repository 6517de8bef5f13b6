# Copy this file to .github/workflows/ in the repository of your application. It runs no dbt.
#
# Repository variables:
#   COURT_PACKAGE    what pipx installs, as "contract-court[postgres] @ git+https://HOST/OWNER/contract-court@COMMIT"
#   DBT_REPOSITORY   OWNER/NAME of the dbt project, which holds court.yml and the contracts
# Secrets, all for reading only:
#   DBT_REPOSITORY_TOKEN   its contents and its Actions artifacts
#   WAREHOUSE_URL          the landed tables
#   APPLICATION_URL        the application's database. Optional.
#
# The dbt repository's deploy job uploads target/manifest.json, after `dbt compile`, as the artifact `manifest`.
name: Contract Court

on: pull_request

permissions:
  contents: read

concurrency:
  group: contract-court-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  MIGRATIONS: migrations/versions
  # Set this to "true" if some who can read pull requests may not see totals and sample rows.
  CONTRACT_COURT_NO_VALUES: "false"

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.DBT_REPOSITORY }}
          token: ${{ secrets.DBT_REPOSITORY_TOKEN }}
          path: .dbt-project
          persist-credentials: false

      - name: Fetch the compiled manifest
        env:
          GH_TOKEN: ${{ secrets.DBT_REPOSITORY_TOKEN }}
          GH_REPO: ${{ vars.DBT_REPOSITORY }}
        run: |
          commit=$(git -C .dbt-project rev-parse HEAD)
          run=$(gh api "repos/$GH_REPO/actions/artifacts?name=manifest" \
            --jq "[.artifacts[].workflow_run | select(.head_sha == \"$commit\") | .id] | first // empty")
          gh run download "${run:?The dbt repository has not uploaded a manifest for $commit}" \
            --name manifest --dir .dbt-project/target

      - name: Install Contract Court
        env:
          PACKAGE: ${{ vars.COURT_PACKAGE }}
        run: pipx install "${PACKAGE:?Set the repository variable COURT_PACKAGE}"

      # The checkout is the pull request merged into its base branch, so its first parent is the base.
      - name: Check the new migrations
        env:
          CONTRACT_COURT_SOURCE: ${{ secrets.WAREHOUSE_URL }}
          CONTRACT_COURT_APPLICATION_URL: ${{ secrets.APPLICATION_URL }}
        run: |
          git rev-parse --verify --quiet HEAD^2 >/dev/null || { echo "Check out the merge commit" >&2; exit 2; }
          CONTRACT_COURT_MIGRATIONS="$MIGRATIONS" contract-court check --project-dir .dbt-project \
            --new --base "$(git rev-parse HEAD^1)" --format markdown --output "$RUNNER_TEMP/verdict.md"

      - name: Show the verdict
        if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/verdict.md" >> "$GITHUB_STEP_SUMMARY"
