"""LangMem's own manager and tools, with a chat model that follows a script."""

import support.no_tracking  # noqa: F401

# isort: split

import json
import re
import warnings

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langmem import create_manage_memory_tool, create_memory_store_manager, create_search_memory_tool

from attestmem import ALL
from attestmem.adapters.langgraph import AttestmemStore

USER = ("memories", "u7")
CONFIG = {"configurable": {"langgraph_user_id": "u7"}}
UPDATES = {
    "I just moved from Berlin to Munich": "User lives in Berlin",
    "I quit and start at Siemens on Monday": "User works as an engineer at Bosch",
    "Actually I eat fish again now": "User is vegetarian",
    "Our dog Rex died last week": "User has a dog called Rex",
    "Please write instead of ringing me": "User prefers to be contacted by phone",
    "Sold the Golf, I only cycle these days": "User drives a VW Golf",
}


class Scripted(BaseChatModel):
    """`script` is given the prompt, and gives the tool to call and its arguments."""

    script: object
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=tools)

    def _generate(self, messages, *_, **__):
        name, arguments = self.script("\n".join(str(each.content) for each in messages))
        message = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "call"}], id="reply")
        return ChatResult(generations=[ChatGeneration(message=message)])


def agent_s_store(memory):
    memory.grant("agent", subject=ALL, actions=("read", "write"))
    return AttestmemStore.for_langmem(memory.acting_as("agent"))


def manage(store, said, script):
    manager = create_memory_store_manager(Scripted(script=script), store=store, enable_deletes=True)
    manager.invoke({"messages": [{"role": "user", "content": said}]}, CONFIG)
    return [item.value["content"]["content"] for item in store.search(USER)]


def id_of(prompt, text):
    return re.search(rf"<instance id=(\w+)[^<]*{text}", prompt)[1]


def test_the_manager_inserts_finds_updates_and_deletes(memory):
    store = agent_s_store(memory)

    def insert(text):
        return lambda _: ("Memory", {"content": text})

    def update(prompt):
        patch = {"op": "replace", "path": "/content", "value": "User lives in Munich"}
        return "PatchDoc", {
            "json_doc_id": id_of(prompt, "in Berlin"),
            "planned_edits": "",
            "patches": [patch],
        }

    def remove(prompt):
        return "RemoveDoc", {"json_doc_id": id_of(prompt, "in Munich")}

    assert manage(store, "I live in Berlin", insert("User lives in Berlin")) == ["User lives in Berlin"]
    long = "The weather has been fine all week. " * 80 + "I just moved from Berlin to Munich"
    assert manage(store, long, update) == ["User lives in Munich"]
    assert manage(store, "Forget where I live", remove) == []
    assert manage(store, "I like tea", insert("User likes tea")) == ["User likes tea"]
    assert memory.erase(subject="u7").records_erased == 1
    assert store.search(USER) == []


def test_the_tools_create_update_search_and_delete(memory):
    store, where = agent_s_store(memory), ("memories", "{langgraph_user_id}")
    change, search = (
        create_manage_memory_tool(where, store=store),
        create_search_memory_tool(where, store=store),
    )
    key = change.invoke({"content": "User lives in Berlin"}, CONFIG).split()[-1]
    change.invoke({"content": "User lives in Munich", "action": "update", "id": key}, CONFIG)
    found = json.loads(search.invoke({"query": "home town"}, CONFIG))
    assert [each["value"] for each in found] == [{"content": "User lives in Munich"}]
    assert change.invoke({"action": "delete", "id": key}, CONFIG) == f"Deleted memory {key}"
    assert (search.invoke({"query": "home town"}, CONFIG), list(memory.records())) == ("[]", [])


def test_a_message_finds_the_memory_that_it_makes_out_of_date(open_memory, real_models):
    store = AttestmemStore.for_langmem(open_memory(models=real_models))
    for number, text in enumerate(UPDATES.values()):
        store.put(USER, f"{number:032x}", {"kind": "Memory", "content": {"content": text}})
    for said, text in UPDATES.items():
        found = store.search(USER, query=f"{'=' * 32} Human Message {'=' * 33}\n\n{said}", limit=2)
        assert text in [item.value["content"]["content"] for item in found], said


def test_a_question_is_answered_from_an_item_s_current_value(open_memory, real_models):
    store = AttestmemStore(open_memory(models=real_models), subject_at=1)
    store.put(USER, "profile", {"content": {"name": "Ivo", "age": 41}})
    for text in ("User is allergic to peanuts.", "User lives in Graz."):
        store.put(USER, "note", {"content": text})
    assert [item.key for item in store.search(USER, query="What is the user's name?")] == ["profile"]
    assert [item.key for item in store.search(USER, query="Where does the user live?")] == ["note"]


def test_a_long_message_is_searched_in_either_mode(memory):
    AttestmemStore.for_langmem(memory).put(USER, "k", {"content": "favourite food ramen"})
    for related in (False, True):
        store = AttestmemStore(memory, subject_at=1, related=related)
        assert [item.key for item in store.search(USER, query="favourite food " * 8_000)] == ["k"]


@pytest.mark.parametrize(
    "namespace", [USER, ("users", "u7", "notes"), ("chat", "alice"), ("memories", "james")]
)
def test_a_namespace_whose_first_label_may_be_no_person_is_warned_of(memory, namespace):
    with pytest.warns(UserWarning, match="subject_at"):
        AttestmemStore(memory).put(namespace, "k", {"content": "A note"})
    with warnings.catch_warnings(action="error"):
        AttestmemStore(memory, subject_at=0).put(namespace, "k", {"content": "A note"})
        for usual in (("alice", "notes"), ("u7", "profile"), ("alice",)):
            AttestmemStore(memory).put(usual, "k", {"content": "A note"})
