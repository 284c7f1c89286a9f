import pytest
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, mapped_column

from google_interactions import Function, RequestError
from google_interactions_testing import Call


class Base(MappedAsDataclass, DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"
    id: Mapped[int] = mapped_column(primary_key=True)
    password: Mapped[str]


def test_a_row_that_is_also_a_dataclass_is_not_sent(gemini, model):
    gemini.script(Call("users"))
    with pytest.raises(RequestError, match="'users'.*database row"):
        model.run("Who?", tools=[Function("users", handler=lambda: [User(1, "hunter2")])])
    assert len(gemini.requests) == 1
