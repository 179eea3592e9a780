"""Pods that were written straight into etcd stand in for real ones at scale, so they must behave like them."""

from nodecpu_core import names
from tools.generators.stored_pods import store_bystanders
from tools.harness.client import Client, pods


def test_the_operator_may_flag_every_stored_pod(cluster):
    store_bystanders(cluster.plane, 130, "stored")
    operator = Client(cluster.operator_kubeconfig())
    for pod in cluster.api.items(pods("stored")):
        flag = {"metadata": {"labels": {names.UNEVEN_CPU: "Throttled"}}}
        assert operator.patch(f"{pods('stored')}/{pod['metadata']['name']}", flag)["spec"] == pod["spec"]
    assert len(cluster.api.items(pods("stored"), labelSelector=names.UNEVEN_CPU)) == 130
