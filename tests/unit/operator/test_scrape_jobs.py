"""A pod that Prometheus scrapes twice counts once."""

from nodecpu_operator.sampling.sources.scrape_jobs import ScrapeJobs, job_values


def test_two_scrapes_that_differ_by_a_label_which_one_of_them_lacks():
    first = {"pod": "p", "job": "shop", "instance": "10.0.0.1:80"}
    second = first | {"prometheus": "monitoring/second"}
    jobs = ScrapeJobs()
    for labels in (first, second):
        jobs.add("p", job_values(labels))
    _, chosen = jobs.one_scrape("p", {job_values(first): 1, job_values(second): 2})
    assert chosen == {job_values(first)}
