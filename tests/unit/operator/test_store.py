from nodecpu_operator.controllers.labels.facts import NodeFacts, node_facts
from nodecpu_operator.store import Store


def node(version, uid="u", boot_id="boot"):
    return NodeFacts(key="n", uid=uid, version=version, boot_id=boot_id)


def test_only_new_facts_wake_the_labeler():
    store, woken = Store("", node_facts), []
    store.on_change = woken.append
    store.receive(None, node(1))
    store.receive("MODIFIED", node(2))
    store.written(node(4, boot_id="ours"))
    store.receive("MODIFIED", node(3, boot_id="late"))
    store.receive("MODIFIED", node(4, boot_id="ours"))
    assert (woken, store.items) == (["n"], {"n": node(4, boot_id="ours")})


def test_a_late_deletion_spares_the_rebuilt_object_and_a_list_is_always_believed():
    store = Store("", node_facts)
    store.receive("ADDED", node(9, uid="new"))
    store.receive("DELETED", node(8, uid="old"))
    assert store.items["n"].uid == "new"
    store.receive(None, node(2, uid="restored"))
    assert store.items["n"].uid == "restored"
