"""The RQ queues, fair scheduling between owners, and worker states.

A queue entry carries only ids. It is valid while its id equals the job record's `entry_id`.

Owners are scheduled by start-time fair queueing. An entry's start tag is its owner's previous tag
plus one, but at least the queue's virtual time. Each queue is kept sorted by start tag.
"""

import secrets

from rq import Queue, Worker
from rq.job import Job
from rq.serializers import JSONSerializer

from workers.storage.keys import make_start_tags_key, make_unfinished_key
from workers.storage.records import JobRecord, QueueName
from workers.storage.redis_client import Client

QUEUE_NAMES: tuple[QueueName, ...] = ("large", "small")
SMALL_JOB_SECONDS = 5.0
NO_TIMEOUT = -1
"""Workers enforce the time limit themselves, because RQ's alarm cannot stop compiled code."""
FAILURE_TTL_S = 86_400
_VIRTUAL_TIME_FIELD = ""

# Moves the last entry in front of the entries with a later start tag.
_SORT_LAST_ENTRY_SCRIPT = """
local function is_later(entry)
    return entry and (tonumber(string.match(entry, '%-turn(%d+)$')) or 0) > tonumber(ARGV[1])
end
if not is_later(redis.call('LINDEX', KEYS[1], -2)) then return end
for _, entry in ipairs(redis.call('LRANGE', KEYS[1], 0, -2)) do
    if is_later(entry) then
        return redis.call('LINSERT', KEYS[1], 'BEFORE', entry, redis.call('RPOP', KEYS[1]))
    end
end
"""


def open_queue(redis: Client, name: str) -> Queue:
    """Open a queue whose entries are JSON, never pickles."""
    return Queue(f"riskhull-{name}", connection=redis, serializer=JSONSerializer)


class Queues:
    """The small and large job queues, and the queue of distributed fits' tasks."""

    def __init__(self, redis: Client) -> None:
        self._redis = redis
        self.by_name = {queue_name: open_queue(redis, queue_name) for queue_name in QUEUE_NAMES}
        self.fit_tasks = open_queue(redis, "tasks")

    def get_next_start_tag(self, redis: Client, owner: str, queue_name: QueueName) -> int:
        tags = redis.hmget(make_start_tags_key(queue_name), _VIRTUAL_TIME_FIELD, owner)
        virtual_time, last_tag = (int(tag or 0) for tag in tags)
        n_unfinished = redis.scard(make_unfinished_key(owner))
        # The cap keeps an owner's canceled jobs from delaying its later ones.
        return max(virtual_time, min(last_tag, virtual_time + n_unfinished) + 1)

    def enqueue_entry(self, pipe: Client, job: JobRecord, *, start_tag: int | None) -> None:
        """Give the job a new `entry_id`. With `start_tag=None`, it goes to the front."""
        queue = self.by_name[job.queue_name]
        suffix = "" if start_tag is None else f"-turn{start_tag}"
        job.entry_id = f"{job.id}-{secrets.token_hex(4)}{suffix}"
        queue.enqueue_call(
            "workers.tasks.run_job",
            args=(job.id,),
            job_id=job.entry_id,
            timeout=NO_TIMEOUT,
            failure_ttl=FAILURE_TTL_S,
            at_front=start_tag is None,
            pipeline=pipe,
        )
        if start_tag is not None:
            pipe.hset(make_start_tags_key(job.queue_name), job.owner, start_tag)
            pipe.eval(_SORT_LAST_ENTRY_SCRIPT, 1, queue.key, start_tag)

    def advance_virtual_time(self, pipe: Client, job: JobRecord) -> None:
        if start_tag := job.entry_id.partition("-turn")[2]:
            pipe.hset(make_start_tags_key(job.queue_name), _VIRTUAL_TIME_FIELD, start_tag)

    def remove_entry(self, pipe: Client, queue: Queue, entry_id: str) -> None:
        """Remove an entry that will never run. A started entry is left to RQ's registries."""
        pipe.lrem(queue.key, 1, entry_id)
        pipe.lrem(queue.intermediate_queue_key, 1, entry_id)
        pipe.delete(Job.key_for(entry_id))

    def get_queued_entry_ids(self) -> set[str]:
        return {entry_id for queue in self.by_name.values() for entry_id in queue.get_job_ids()}

    def get_worker_states(self, queue: Queue) -> dict[str, str]:
        """Return each live worker's state. A worker's record expires when its heartbeats stop."""
        keys = Worker.all_keys(queue=queue)
        with self._redis.pipeline(transaction=False) as pipe:
            for key in keys:
                pipe.hget(key, "state")
            states = zip(keys, pipe.execute(), strict=True)
        return {key.rpartition(":")[2]: state.decode() for key, state in states if state}

    def get_live_workers(self) -> set[str]:
        """Return the names of the job workers, all of which listen on the small queue."""
        return set(self.get_worker_states(self.by_name["small"]))
