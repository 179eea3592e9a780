from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_operator.runtime.budget import Budget
from nodecpu_operator.sampling.memory import MAX_MONITOR_PODS, SamplingMemory
from nodecpu_operator.targets.roster import Roster
from tests.unit.operator.building import Collection, pod, replicas, totals


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.integers(0, 900))))
def test_no_order_of_requests_exceeds_a_limit_or_leaves_nothing(requests):
    budget, held = Budget(1000, 500), dict.fromkeys("abcde", 0)
    for namespace, wanted in requests:
        if budget.try_to_take(namespace, wanted - held[namespace]):
            held[namespace] = wanted
    assert max(held.values()) <= 500 and sum(held.values()) < 1000


def test_50_000_pods_fit_in_four_namespaces_and_a_small_one_still_fits_after_greedy_ones():
    budget = SamplingMemory().pods
    assert all(budget.try_to_take(namespace, 12_500) for namespace in "abcd")
    for namespace in "efg":
        budget.take(namespace, budget.room_for(namespace))
    assert not budget.allows("a", 1) and budget.allows("small", 100)


def test_past_a_limit_the_pods_that_were_followed_stay_and_then_the_flagged():
    budget = Budget(10_000, 12)
    roster, pods = Roster(budget, "default"), replicas(15)
    roster.update(pods[4:], ())
    assert roster.limit is None
    assert roster.update(pods, {"p2"}) == []
    assert set(roster.pods) == {each.name for each in pods[4:]} | {"p2"}
    assert "This namespace's monitors" in roster.limit and roster.selected == 15
    assert roster.update([*pods[5:], pod(metadata={"name": "p4", "uid": "again"})], ()) == ["p4", "p2"]
    roster.close()
    assert budget.room_for("default") == 12


def test_a_monitor_that_outgrows_its_own_limit_names_it():
    roster = Roster(SamplingMemory().pods, "default")
    roster.update([pod(metadata={"name": f"p{n}"}) for n in range(MAX_MONITOR_PODS + 1)], ())
    assert len(roster.pods) == MAX_MONITOR_PODS and "over 5,000 pods; narrow" in roster.limit


async def test_kinds_of_job_that_find_no_room_are_refused_and_the_pods_before_go_on():
    collection = Collection({"group_by": ["kind"]}, kind_bytes=Budget(10**6, 70_000))
    for minute in range(3):
        page = "".join(totals(minute, minute, labels=f'kind="{n}"') for n in range(100))
        collected = await collection.step(page, pods=replicas(3))
    assert (len(collected.windows), collected.over_a_limit, collected.metrics.reason) == (2, ["p2"], "TooManyKinds")
