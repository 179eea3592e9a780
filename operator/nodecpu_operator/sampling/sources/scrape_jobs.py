"""Picks one scrape of a pod out of a Prometheus reply, so that a pod that is scraped twice counts once. No I/O."""

from collections import defaultdict
from collections.abc import Mapping

# The labels that can tell two scrapes of one pod apart. An application may use any of them for its own ends.
JOB_LABELS = ("job", "instance", "service", "endpoint", "container", "prometheus", "prometheus_replica", "replica")
# An application can serve `up` series of its own, and each is compared with each of its other series.
_MAX_JOBS_OF_A_POD = 8

JobValues = tuple[str, ...]


def job_values(labels: Mapping[str, str]) -> JobValues:
    return tuple([labels.get(label, "") for label in JOB_LABELS])


def with_instance(values: JobValues, instance: str) -> JobValues:
    return (values[0], instance, *values[2:])


class ScrapeJobs:
    """The scrapes that Prometheus makes. Only their `up` series are sure to hold no label of the application's."""

    def __init__(self) -> None:
        self._by_instance: dict[str, tuple[JobValues, ...]] = {}
        self._by_pod: dict[str, tuple[JobValues, ...]] = {}

    def add(self, pod: str, job: JobValues) -> None:
        """From the labels of an `up` series."""
        for index, key in ((self._by_instance, job[1]), (self._by_pod, pod)):
            index[key] = tuple(sorted({*index.get(key, ()), job})[:_MAX_JOBS_OF_A_POD])

    def one_scrape(self, pod: str, sampled_at: Mapping[JobValues, float]) -> tuple[JobValues, set[JobValues]]:
        """The same job for as long as it is there, and which of the pod's series came from it."""
        scrapes: defaultdict[JobValues, set[JobValues]] = defaultdict(set)
        first_at: dict[float, JobValues] = {}
        for values in sorted(sampled_at):
            # Pushed and federated series have no `up`. Those of one scrape still share their time.
            job = self._closest(pod, values) or first_at.setdefault(sampled_at[values], values)
            scrapes[job].add(values)
        return min(scrapes.items())

    def _closest(self, pod: str, values: JobValues) -> JobValues | None:
        """With honor_labels, the application's values replace the job's, so the match may be partial."""
        known = self._by_instance.get(values[1]) or self._by_pod.get(pod, ())
        if len(known) == 1:
            return known[0]
        # Of two jobs that both fit, the one with fewer labels is another scrape.
        return min(known, key=lambda job: (_differences(job, values), job.count(""), job), default=None)


def _differences(job: JobValues, values: JobValues) -> int:
    return sum(bool(ours) and ours != theirs for ours, theirs in zip(job, values, strict=True))
