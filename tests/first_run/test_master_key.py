from tests.console.visitors import Visitor
from tests.first_run.test_doctor import findings


async def test_doctor_fails_on_a_key_from_before_the_master_key_changed(team, cli):
    await team.start()
    await (await Visitor.signed_in(team, "ada")).post("/keys/default", {"key": "sk-own-0123456789"})
    team.bot.configure({"master_key": "another-master-key-0123456789abcdef"})
    team.model.will("OK.")

    found = (await findings(team, cli))["models.default"]
    assert "FAIL" in found and "threadwork keys set default" in found
