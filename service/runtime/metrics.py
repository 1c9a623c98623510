"""Prometheus metrics: request latency from this process, and jobs and workers from Redis."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError

from workers.queue.jobs import JobManager
from workers.storage.keys import TOTALS_KEY


class ServiceMetrics(Collector):
    def __init__(self, jobs: JobManager) -> None:
        self._jobs = jobs
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.request_seconds = Histogram(
            "riskhull_request_seconds",
            "Request latency.",
            ["operation", "status"],
            buckets=(0.002, 0.005, 0.02, 0.1, 0.5, 2, 10, 60),
            registry=self.registry,
        )

    def collect(self) -> Iterator[Metric]:
        metrics: list[Metric] = []
        with suppress(RedisError):
            metrics = list(self._read_job_metrics())
        yield GaugeMetricFamily("riskhull_redis_up", "Whether Redis responds.", bool(metrics))
        yield from metrics

    def _read_job_metrics(self) -> Iterator[Metric]:
        stored = self._jobs.store.redis.hgetall(TOTALS_KEY)
        totals = {name.decode(): float(value) for name, value in stored.items()}
        counts = Counter(job.status for job in self._jobs.list_unfinished())
        unfinished = GaugeMetricFamily("riskhull_jobs", "Unfinished jobs.", labels=["status"])
        for status in ("queued", "running"):
            unfinished.add_metric([status], counts[status])
        yield unfinished
        done = CounterMetricFamily("riskhull_jobs_finished", "Finished jobs.", labels=["status"])
        for final_status in ("succeeded", "failed", "canceled"):
            done.add_metric([final_status], totals.get(final_status, 0))
        yield done
        for name, description, field in (
            ("riskhull_jobs_requeued", "Number of job requeues.", "requeued"),
            ("riskhull_job_queued_seconds", "Total queue time of finished jobs.", "queued_s"),
            ("riskhull_job_running_seconds", "Total run time of finished jobs.", "running_s"),
        ):
            yield CounterMetricFamily(name, description, totals.get(field, 0))
        n_workers = len(self._jobs.queues.get_live_workers())
        yield GaugeMetricFamily("riskhull_workers", "Live workers.", n_workers)
