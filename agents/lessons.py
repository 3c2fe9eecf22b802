"""What a teacher's episodes teach: its replies, under the prompts that the student will see."""

from collections.abc import Iterator, Sequence

from ..envs.table import Traits
from ..llm.model import ModelError
from ..skillbank.skill import Bank
from ..traces.records import Episode, Lesson
from . import prompts
from .moments import Moment, is_held_out
from .quizzes import Quiz, reply_for
from .voice import Voice, Voices


def from_model(episodes: Sequence[Episode]) -> Iterator[Lesson]:
    """Every reply that could be read."""
    for episode in episodes:
        for call in (call for step in episode.steps for call in step.choice.calls if call.readable):
            yield Lesson(call.role, call.prompt, call.reply, is_held_out(episode.seed))


async def from_quiz(teacher: Voice, quiz: Quiz, seed: int) -> list[Lesson]:
    """The teacher's answer, if it gives one."""
    try:
        _, calls = await teacher.choose(quiz.question, seed)
    except ModelError:
        return []
    return [Lesson(c.role, c.prompt, c.reply, quiz.held_out) for c in calls if c.readable]


def from_follower(moment: Moment, game: Traits, bank: Bank, student: Voices) -> Iterator[Lesson]:
    """The skill that it took up and the move that it made, unless that was left to chance."""
    view, choice = moment.step.view, moment.step.choice
    segment = next((s for s in moment.episode.segments if s.start <= moment.index < s.stop), None)
    if segment is None:
        return
    skill, made = bank[segment.skill], moment.index - segment.start
    offered = list(bank.applicable(view.known))[: prompts.OFFERED]
    if made == 0 and len(offered) > 1:
        voice = student["selection"]
        situation = moment.situation(game, voice, None, None)
        question = prompts.selection(voice.style, situation, offered)
        yield Lesson("selection", question.prompt, reply_for(question, 0), moment.held_out)
    if (plan_step := skill.step_at(made)).move:
        voice = student["action"]
        situation = moment.situation(game, voice, skill, plan_step)
        question = prompts.action(voice.style, situation, view.moves)
        yield Lesson("action", question.prompt, reply_for(question, choice.move), moment.held_out)
