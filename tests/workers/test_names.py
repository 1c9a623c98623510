"""Model names: history, protection of named models, and concurrent reassignment."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from api_schemas.problems import ProblemError
from tests.workers.factories import add_model, complete_job, start_job, submit_job
from workers.queue.jobs import NameChange, NameMovedError
from workers.queue.maintenance import delete_expired
from workers.storage.names import NameRegistry
from workers.storage.records import JobRecord, ModelRecord


@pytest.fixture
def names(store):
    return NameRegistry(store)


def test_reassignment_is_recorded_in_history(jobs, store, names):
    old, new = add_model(jobs), add_model(jobs)
    for model in (old, new, new, old):
        name = names.assign("ann", "churn", model.id)
    assert [assignment.model_id for assignment in name.history] == [old.id, new.id, old.id]
    assert name == names.get("ann", "churn") and names.resolve("ann", "churn").id == old.id
    listed, _ = store.list_page(ModelRecord, "ann", cursor=None, limit=9, name="churn")
    assert [(model.id, model.name) for model in listed] == [(new.id, None), (old.id, "churn")]


def test_names_are_scoped_to_owner(jobs, names):
    model = add_model(jobs, "name-a")
    for name in ("c", "b.1", "b"):
        names.assign("name-a", name, model.id)
    page, cursor = names.list_page("name-a", cursor=None, limit=2)
    rest, end = names.list_page("name-a", cursor=cursor, limit=2)
    assert [name.name for name in page + rest] == ["b", "b.1", "c"] and end is None
    for attempt in (
        lambda: names.resolve("bob", "b"),
        lambda: names.resolve("a", "b:name"),
        lambda: names.assign("bob", "b", model.id),
    ):
        with pytest.raises(ProblemError, match="There is no model"):
            attempt()
    with pytest.raises(ProblemError, match="There is no such name"):
        names.delete("bob", "b")


@pytest.mark.parametrize(
    "name", ["", "a b", "a/b", "-a", "a\n", "é", "a" * 65, "model_" + "0" * 26]
)
def test_invalid_name_is_rejected(name):
    with pytest.raises(ProblemError, match="A name has"):
        NameRegistry(None).assign("ann", name, "any")


def test_named_model_cannot_be_deleted(jobs, store, names):
    model = add_model(jobs)
    names.assign("ann", "a", model.id)
    names.assign("ann", "b", "a")
    store.settings.retention_days = 1e-9
    for name in ("a", "b"):
        delete_expired(store)
        assert store.find(JobRecord, model.job_id)
        with pytest.raises(ProblemError, match="points at this model") as raised:
            store.delete(ModelRecord, model.id)
        assert raised.value.problem.status == 409
        names.delete("ann", name)
    delete_expired(store)
    assert store.find(ModelRecord, model.id) is store.find(JobRecord, model.job_id) is None


def test_promotion_requires_unchanged_name(jobs, store, names):
    first, second = add_model(jobs), add_model(jobs)
    names.assign("ann", "churn", second.id)
    run = start_job(jobs, submit_job(jobs, name="churn"))
    with pytest.raises(NameMovedError):
        complete_job(jobs, run, NameChange(first.id, promoted=True))
    assert store.find(JobRecord, run.id).status == "running"
    model = complete_job(jobs, run, NameChange(second.id, promoted=True))
    assert names.get("ann", "churn").history[0].job_id == run.id
    assert names.resolve("ann", "churn").id == model.id
    assert store.find(ModelRecord, second.id).names == []

    rejected = start_job(jobs, submit_job(jobs, name="churn"))
    complete_job(jobs, rejected, NameChange(model.id, promoted=False))
    jobs.cancel((canceled := start_job(jobs, submit_job(jobs, name="churn"))).id)
    complete_job(jobs, canceled, NameChange(model.id, promoted=True))
    assert names.resolve("ann", "churn").id == model.id


def test_names_resolve_under_concurrent_updates(jobs, store, names):
    ids = [add_model(jobs).id for _ in range(12)]
    for name in "ab":
        names.assign("ann", name, ids[0])

    def mutate_randomly(seed):
        rng = random.Random(seed)
        for _ in range(40):
            with suppress(ProblemError):
                if rng.random() < 0.06:
                    store.delete(ModelRecord, rng.choice(ids))
                else:
                    names.assign("ann", rng.choice("ab"), rng.choice(ids))
            assert "a" in names.resolve("ann", "a").names

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(mutate_randomly, range(4)))
    models = store.iter_records(ModelRecord)
    assignments = sorted((name, model.id) for model in models for name in model.names)
    assert assignments == [(name, names.get("ann", name).model_id) for name in "ab"]


@pytest.mark.parametrize("decision", ["move", "confirm", "delete", "later fit"])
def test_job_cannot_override_a_later_decision(jobs, store, names, decision):
    old, current = add_model(jobs), add_model(jobs)
    names.assign("ann", "churn", current.id)
    stale = start_job(jobs, submit_job(jobs, name="churn"))
    assert not names.is_superseded(store.redis, stale)
    if decision == "delete":
        names.delete("ann", "churn")
    elif decision == "later fit":
        later = start_job(jobs, submit_job(jobs, name="churn"))
        complete_job(jobs, later, NameChange(current.id, promoted=True))
    else:
        names.assign("ann", "churn", old.id if decision == "move" else current.id)

    decided = names.find_model("ann", "churn")
    with pytest.raises(NameMovedError):
        complete_job(jobs, stale, NameChange(decided and decided.id, promoted=True))
    assert names.find_model("ann", "churn") == decided
    assert not names.is_superseded(store.redis, submit_job(jobs, name="churn"))


def test_job_overrides_an_earlier_job_that_finished_after_its_submission(jobs, names):
    first, second = (start_job(jobs, submit_job(jobs, name="churn")) for _ in range(2))
    earlier = complete_job(jobs, first, NameChange(None, promoted=True))
    later = complete_job(jobs, second, NameChange(earlier.id, promoted=True))
    assert names.resolve("ann", "churn").id == later.id
