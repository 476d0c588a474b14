"""Each kind of screen has its own answer."""

import corrgraph
from corrgraph.report.answers.alarms import alarms_answer
from corrgraph.report.answers.answer import Answer
from corrgraph.report.answers.conditions import conditions_answer
from corrgraph.report.answers.hubs import hubs_answer
from corrgraph.report.answers.responses import responses_answer
from corrgraph.screens.base import Screen


def answer_of(screen: Screen) -> Answer:
    match screen:
        case corrgraph.DifferentialCorrelationScreen():
            return conditions_answer(screen)
        case corrgraph.RollingCorrelationScreen():
            return alarms_answer(screen)
        case corrgraph.BipartiteCorrelationScreen():
            return responses_answer(screen)
        case corrgraph.PartialCorrelationScreen():
            meaning = "An edge is a correlation that remains when other variables are allowed for."
            return hubs_answer(screen, "Direct links", meaning)
    return hubs_answer(screen, "Correlation screen")
