"""Customers, their orders, and sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade():
    op.create_table(
        "customers",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("closed", sa.Boolean, nullable=False),
    )
    op.create_table(
        "orders",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("customer_id", sa.Integer, sa.ForeignKey("customers.id", ondelete="CASCADE")),
        sa.Column("status", sa.Enum("open", "paid", name="order_status"), nullable=False),
        sa.Column("amount_cents", sa.Integer, nullable=False),
        sa.Column("discount_cents", sa.Integer),
    )
    op.create_table("sessions", sa.Column("id", sa.Integer, primary_key=True), sa.Column("token", sa.Text))
