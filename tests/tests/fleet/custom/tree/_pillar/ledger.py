def ext_pillar(minion_id, pillar, book, page=1):
    return {"ledger": [minion_id, pillar.get("owner"), __grains__["id"], book, page]}
