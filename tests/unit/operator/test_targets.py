"""A pod that Prometheus scrapes twice counts once."""

from nodecpu_operator.sampling.sources.targets import Targets, target_values


def test_two_scrapes_that_differ_by_a_label_which_one_of_them_lacks():
    first = {"pod": "p", "job": "shop", "instance": "10.0.0.1:80"}
    second = first | {"prometheus": "monitoring/second"}
    _, chosen = Targets([first, second], "pod").one_scrape("p", {target_values(first): 1, target_values(second): 2})
    assert chosen == {target_values(first)}
