"""Keep an order's amount in dollars."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade():
    op.alter_column(
        "orders", "amount_cents", type_=sa.Numeric(12, 2), postgresql_using="amount_cents / 100.0"
    )
    op.alter_column("orders", "amount_cents", new_column_name="amount")
