"""A plan's steps as files that the migration's own tool runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from contract_court.contracts.plan.steps import PlanSql, script
from contract_court.migrations.change import Change
from contract_court.migrations.new_files import revision_id, revision_text
from contract_court.migrations.revisions import Revision
from contract_court.sql.dialects import traits


@dataclass(frozen=True)
class StepFiles:
    """`revision` is the change's place in Alembic's chain, if it is a revision. Each step is then one too."""

    change: Change
    revision: Revision | None = None

    @property
    def suffix(self) -> str:
        return "py" if self.revision else "sql"

    def expand(self, steps: PlanSql, name: str, remarks: Sequence[str]) -> str:
        """It takes the change's place, so the revisions that follow the change follow it."""
        if self.revision:
            return revision_text(self.revision, steps.expand, remarks)
        text = script(steps.expand, self.change.tool, name, remarks)
        # SQL Server compiles a batch as a whole, so it can't fill a column in the batch that adds it.
        is_batched = traits(self.change.dialect).family == "tsql" and self.change.tool != "liquibase"
        return text.replace(";\n", ";\nGO\n") if is_batched else text

    def retire(self, steps: PlanSql, name: str, remarks: Sequence[str]) -> str:
        if self.revision is None:
            return script(steps.retire, self.change.tool, name, remarks)
        parents = (self.revision.id,) if steps.expand else self.revision.parents
        return revision_text(Revision(revision_id(name), parents), steps.retire, remarks)
