"""What the process that `forking.py` forks from does once, in place of each fork."""

import gc
import importlib

from bot.models import prices
from tests.stand_ins.model import MODELS

SLOW = """pytest anthropic httpcore2 yaml jinja2 cyclopts.help tests.forking storage.postgres skills.mcp
          adapters.console.account adapters.matrix.account adapters.mattermost.account adapters.slack.account
          bot.process bot.run.temporal bot.models.anthropic bot.models.chat_completions bot.models.responses
          bot.first_run.doctor
          bot.first_run.init bot.cli.admin bot.cli.agent bot.cli.following bot.cli.saga bot.cli.slack
          bot.cli.task bot.cli.triggers tests.loopback.on_uvloop"""

gc.disable()
for name in SLOW.split():
    importlib.import_module(name)
for provider, model in MODELS.items():
    prices.listed(provider, model)
gc.freeze()
gc.enable()
