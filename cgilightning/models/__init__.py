"""Networks that give rule weights, and the objectives that train them."""

from cgilightning.settings import Registry

MODELS = Registry(
    "cgilightning.models.base:GrammarModel",
    guided="cgilightning.models.guided:GuidedModel",
    paper="cgilightning.models.paper:PaperModel",
    pcfg="cgilightning.models.pcfg:PcfgModel",
)
OBJECTIVES = Registry(
    "cgilightning.models.objectives:Objective",
    likelihood="cgilightning.models.objectives:Likelihood",
)
