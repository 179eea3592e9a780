from nodecpu_operator.runtime.node_facts import NodeFacts, node_facts
from nodecpu_operator.runtime.object_cache import ObjectCache


def node(version, uid="u", boot_id="boot"):
    return NodeFacts(key="n", uid=uid, version=version, boot_id=boot_id)


def test_only_new_facts_wake_the_labeler():
    cache, woken = ObjectCache("", node_facts), []
    cache.listeners.append(woken.append)
    cache.receive(None, node(1))
    cache.receive("MODIFIED", node(2))
    cache.written(node(4, boot_id="ours"))
    cache.receive("MODIFIED", node(3, boot_id="late"))
    cache.receive("MODIFIED", node(4, boot_id="ours"))
    assert (woken, cache.items) == (["n"], {"n": node(4, boot_id="ours")})


def test_a_late_deletion_spares_the_rebuilt_object_and_a_list_is_always_believed():
    cache = ObjectCache("", node_facts)
    cache.receive("ADDED", node(9, uid="new"))
    cache.receive("DELETED", node(8, uid="old"))
    assert cache.items["n"].uid == "new"
    cache.receive(None, node(2, uid="restored"))
    assert cache.items["n"].uid == "restored"


def test_what_a_new_list_lacks_was_deleted_meanwhile():
    cache, woken = ObjectCache("", node_facts), []
    cache.receive(None, node(1))
    cache.listeners.append(woken.append)
    cache.begin_list()
    cache.end_list()
    assert (cache.items, woken) == ({}, ["n"])
