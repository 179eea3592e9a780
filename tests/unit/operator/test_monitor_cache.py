import msgspec

from nodecpu_operator.runtime.monitor_cache import MonitorCache


def body(name, namespace="a", spec_bytes=10, version=1, **more):
    meta = {"name": name, "namespace": namespace, "uid": name, "resourceVersion": str(version), "generation": version}
    return msgspec.Raw(msgspec.json.encode({"metadata": meta, "spec": "x" * spec_bytes} | more))


def test_specs_are_kept_within_a_namespaces_share_which_a_deletion_frees():
    cache = MonitorCache()
    cache.take("ADDED", body("huge", spec_bytes=70_000))
    for number in range(80):
        cache.take("ADDED", body(f"m{number}", spec_bytes=60_000))
    cache.take("ADDED", body("theirs", "b", 60_000))
    left_out = [cache.items[key].spec_left_out for key in ("a/huge", "a/m0", "a/m79", "b/theirs")]
    assert left_out == ["too large", None, "no room", None]
    cache.take("DELETED", body("m0"))
    cache.take("MODIFIED", body("m79", spec_bytes=60_000, version=2))
    assert cache.items["a/m79"].spec_left_out is None


def test_a_flood_of_monitors_is_bounded_and_named_in_the_log(caplog):
    cache = MonitorCache()
    for number in range(4010):
        cache.take("ADDED", body(f"m{number}"))
    cache.take("ADDED", body("theirs", "b"))
    assert len(cache.items) == 4001 and "4,000 in a namespace" in caplog.text


def test_a_status_that_cannot_be_read_counts_as_none():
    cache = MonitorCache()
    cache.take("ADDED", body("m", status={"verdict": "FromAnotherRelease"}))
    assert cache.items["a/m"].status.verdict == "Collecting"
