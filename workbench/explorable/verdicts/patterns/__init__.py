from explorable.verdicts.base import Question

QUESTIONS: tuple[type[Question], ...] = ()
