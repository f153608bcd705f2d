import salt.client


def count(tgt="*"):
    """Counts minions."""
    answers = salt.client.get_local_client(__opts__["conf_file"]).cmd(tgt, "test.ping")
    return {"count": len(answers), "up": __salt__["manage.up"]()}
