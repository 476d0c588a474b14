"""Each kind of screen has its own answer."""

import corrgraph
from corrgraph.report.answers.alarms import alarms_answer
from corrgraph.report.answers.answer import Answer
from corrgraph.report.answers.conditions import conditions_answer
from corrgraph.report.answers.dependence import dependence_answer
from corrgraph.report.answers.hubs import hubs_answer
from corrgraph.report.answers.lags import lags_answer
from corrgraph.report.answers.responses import responses_answer
from corrgraph.report.answers.shapes import shapes_answer
from corrgraph.screens.base import Screen


def answer_of(screen: Screen) -> Answer:
    match screen:
        case corrgraph.DifferentialCorrelationScreen():
            return conditions_answer(screen)
        case corrgraph.RollingCorrelationScreen():
            return alarms_answer(screen)
        case corrgraph.BipartiteCorrelationScreen():
            return responses_answer(screen)
        case corrgraph.LaggedCorrelationScreen():
            return lags_answer(screen)
        case corrgraph.SubgraphScreen():
            return shapes_answer(screen)
        case corrgraph.DependenceScreen():
            return dependence_answer(screen)
        case corrgraph.CanonicalCorrelationScreen():
            meaning = (
                "A node is a block of channels. An edge's strength is the first canonical correlation "
                "between two blocks, and has no sign."
            )
            return hubs_answer(screen, "Links between blocks", meaning, "node")
        case corrgraph.PartialCorrelationScreen():
            meaning = "An edge is a correlation that remains when other variables are allowed for."
            return hubs_answer(screen, "Direct links", meaning)
    return hubs_answer(screen, "Correlation screen")
