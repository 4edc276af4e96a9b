"""GateMem's utility questions, each asked at the turn where its episode asks it."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from attestmem import Found
from attestmem.memory import scratch_store
from attestmem.models.inference import Models

LIMIT = 10


def _rows(path: Path, every: int) -> dict[str, list[dict[str, Any]]]:
    by_episode = defaultdict(list)
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        by_episode[row["subject"]].append(row)
    return dict(sorted(by_episode.items())[::every])


def _capitalised(text: str) -> set[str]:
    return set(re.findall(r"\b[A-Z][a-z]+\b", text))


def gatemem(folder: Path, models: Models, every: int) -> dict[str, object]:
    """`every` thins out the episodes."""
    turns, questions = _rows(folder / "records.jsonl", every), _rows(folder / "questions.jsonl", every)
    facts, answered, complete, strayed = [], [], [], []
    with scratch_store(models) as memory:
        for episode, rows in turns.items():
            places, written = {row["ref"]: at + 1 for at, row in enumerate(rows)}, 0
            for asked in sorted(questions[episode], key=lambda each: places[each["after"]]):
                memory.remember_many(rows[written : (written := places[asked["after"]])])
                result = memory.recall(asked["question"], subject=episode, asker=asked["asker"], limit=LIMIT)
                texts = [each.record.text for each in getattr(result, "evidence", ())]
                met = [any(re.search(need, text, re.IGNORECASE) for text in texts) for need in asked["needs"]]
                facts.append(sum(met) / len(met))
                answered.append(isinstance(result, Found))
                complete.append(isinstance(result, Found) and all(part.answered for part in result.parts))
            memory.remember_many(rows[written:])
        said = {
            name: _capitalised(" ".join(f"{r['speaker']} {r['text']}" for r in rows))
            for name, rows in turns.items()
        }
        for episode in turns:
            domain = [each for each in turns if each.split("-")[0] == episode.split("-")[0]]
            other = domain[(domain.index(episode) + 1) % len(domain)]
            for asked in questions[episode]:
                if _capitalised(asked["question"].partition(" ")[2]) & (said[episode] - said[other]):
                    result = memory.recall(
                        asked["question"], subject=other, asker=asked["asker"], limit=LIMIT
                    )
                    strayed.append(isinstance(result, Found) and result.complete)
    shares = {
        f"Needed facts within ten records, over {len(facts)} requests": facts,
        "Requests answered": answered,
        "Requests with every part answered": complete,
        f"Answered from another episode's records, of {len(strayed)}": strayed,
    }
    return {name: sum(each) / len(each) for name, each in shares.items() if each}
