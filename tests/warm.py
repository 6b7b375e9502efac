"""What the process that `forking.py` forks from does once, in place of each fork."""

import gc
import importlib

from bot.engine.models import prices
from tests.stand_ins.model import MODELS

SLOW = """pytest anthropic httpcore2 yaml jinja2 cyclopts.help tests.forking storage.postgres skills.mcp
          adapters.console.account adapters.matrix.account adapters.mattermost.account adapters.slack.account
          bot.app.process bot.engine.run.temporal bot.engine.models.anthropic
          bot.engine.models.chat_completions bot.engine.models.responses bot.app.first_run.doctor
          bot.app.first_run.init bot.surfaces.cli.admin bot.surfaces.cli.agent bot.surfaces.cli.following
          bot.surfaces.cli.saga bot.app.commands.slack bot.surfaces.cli.task bot.surfaces.cli.triggers
          tests.loopback.on_uvloop"""

gc.disable()
for name in SLOW.split():
    importlib.import_module(name)
for provider, model in MODELS.items():
    prices.listed(provider, model)
gc.freeze()
gc.enable()
