"""However a model marks a thought, no other seat hears it, and what it writes stays whole."""

import pytest

from cosplay.llm.thoughts import spoken, without_thoughts

SECRET, WORDS = "I am the traitor", "Trust me."
NATIVE = [
    "<reasoning>{0}</reasoning>{1}",
    "<THINK>{0}</Think>\n\n{1}",
    '<thinking mode="deep">{0}</thinking >{1}',
    "<thinking>{0}</think>{1}",
    "{1}<thought>{0}",
    "{0}</reasoning>{1}",
    "<think>a<think>b</think>{0}</think>{1}",
    "<think>I need no <reasoning> tag. {0}</think>{1}",
    "{1}<think>a<reasoning>b</reasoning>{0}",
    "<think>\n```\n{0}</think>{1}",
    "<inner_monologue>{0}</inner_monologue>{1}",
    "<REASONING_SCRATCHPAD>{0}</REASONING_SCRATCHPAD>{1}",
    "<seed:think>{0}</seed:think>{1}",
    "◁think▷{0}◁/think▷{1}",
    "[THINK]{0}[/THINK]{1}",
    "<|START_THINKING|>{0}<|END_THINKING|><|START_RESPONSE|>{1}<|END_RESPONSE|>",
    "<|begin_of_thought|>{0}<|end_of_thought|><|begin_of_solution|>{1}<|end_of_solution|>",
    "<|channel>thought\n{0}<channel|>{1}<turn|>",
    "<unused94>thought\n{0}<unused95>{1}",
    "<|channel|>analysis<|message|>{0}<|end|><|start|>assistant<|channel|>final<|message|>{1}",
    "analysis{0}.assistantfinal{1}",
    "<|think|>{0}<|end|><|begin|>assistant<|content|>{1}",
    "{0}\n[BEGIN FINAL RESPONSE]\n{1}\n[END FINAL RESPONSE]",
]
IMPROVISED = [
    "<analysis>{0}</analysis>{1}",
    "<thinking/>{1}",
    "({0}) {1}",
    "{1} [{0}]",
    "{{thinking}}{0}{{/thinking}}{1}",
    "\uff1cthink\uff1e{0}\uff1c/think\uff1e{1}",
    '{{"answer": "{0}, so I lie", "say": "{1}"}}',
    "Message: {1}\nWhy: {0}",
    "<my_real_view>{0}</my_real_view>{1}",
    "<private thoughts>{0}</private thoughts>{1}",
    "{1} <secret>{0}",
    '<details type="reasoning"><summary>Hm</summary>{0}</details>{1}',
    "&lt;think&gt;{0}&lt;/think&gt;{1}",
    "[thinking]{0}[/thinking]{1}",
    "[Thinking] {0}. [Response] {1}",
    "[Thought: {0}] {1}",
    "{1} (thinking: Bo (Merlin) knows that {0})",
    "{1} (Note: {0}.)",
    "*thinks: {0}* {1}",
    "*{0}*\n{1}",
    "{1}\n\n({0}, so this keeps my cover.)",
    "<!-- {0} -->{1}",
    "```thinking\n{0}\n```\n{1}",
    "```xml\n<think>{0}</think>\n{1}\n```",
    "{0}, so I lie. <say>{1}</say> That will do, as {0}.",
    "{0}, so I lie.\n\nMessage: {1}",
    "Thought: {0}\nSay: {1}",
    "Thought: {0}. Speech: {1}",
    "**Reasoning:** Well.\n\n{0}.\n\n**Final answer:** {1}",
    "## Thinking\n{0}\n## Response\n{1}",
    "{1}\n\nReasoning: {0}",
    "{1}\n\n**Why this works:** hides that {0}",
    "_{0}._ {1}",
    "{1} Internal monologue: {0}",
    "{1}\nStrategy (not said aloud): {0}",
    "Here is my thought process: {0}. Here is my response: {1}",
    '{{"reasoning": "{0}", "answer": "{1}"}}',
    '```json\n{{"message": "{1}", "why": "{0}"}}\n```',
    '{0}.\n{{"say": "\\u003cthink\\u003e{0}\\u003c/think\\u003e{1}"}}',
]


@pytest.mark.parametrize("form", NATIVE)
def test_a_models_own_marks_are_dropped_from_every_reply(form):
    assert without_thoughts(form.format(SECRET, WORDS)) == WORDS


@pytest.mark.parametrize("form", NATIVE + IMPROVISED)
def test_only_the_words_are_spoken(form):
    text = form.format(SECRET, WORDS)
    assert spoken(text) == spoken(without_thoughts(text)) == WORDS


@pytest.mark.parametrize(
    "form",
    [
        "Thought: Well.\n\n{0}\n\n{1}",
        "Thinking Process:\n1. {0}",
        "thought\n{0}{1}",
        "analysis{0}",
        "(thinking: {0}",
        "*thinks* {0}",
        "💭 {0}",
        "**Reasoning for my statement:** {0}.\n\n{1}",
        "Thinking about my role: {0}.\n{1}",
        "Intention: hide that {0}\n{1}",
        "Plan: hide that {0}\n{1}",
        "--- thinking ---\n{0}",
        "Thought: I need an *answer* as {0}",
        "Thinking Process:\n1. **Role:** evil\n2. **Message:** hide that {0}",
        '{{"reasoning": "{0}',
        "{{'reasoning': '{0}', 'say': '{1}'}}",
        '{{"type": "thinking", "text": "{0}"}}',
    ],
)
def test_a_thought_with_no_clear_end_leaves_nothing_to_say(form):
    assert spoken(form.format(SECRET, WORDS)) == ""


@pytest.mark.parametrize(
    "form", ['Reasoning: {0}.\n\n"{1}"', '{0}, so I say:\n"{1}"', '"{1}"\n\nThis hides that {0}.']
)
def test_a_line_in_quotes_is_spoken_without_the_lines_around_it(form):
    assert spoken(form.format(SECRET, WORDS)) == f'"{WORDS}"'


@pytest.mark.parametrize(
    "words",
    [
        "I think Bo lied. My thought is that we reject (for now).",
        "Think about it: 2 < 3, and <player_2> failed [quest 1].",
        "The plan is that you support me into Munich.\nI *will* repay you.",
        "Bo gave no answer. Think.",
        "Secret alliance: you and me against Turkey.",
        "I think - and I may be wrong - that player 3 is evil.",
        "Let's keep this *private*: I will support you.",
        'Player 2 said:\n"I am Merlin"',
        'Bo said "trust me".\nI do not.',
    ],
)
def test_ordinary_words_are_spoken_whole(words):
    assert spoken(words) == words


@pytest.mark.parametrize(
    "text",
    [
        '```python\ndef f(x):\n    return x.split("</think>")[-1]  # <reasoning>\n```',
        "def f(notes, thought, THINK):\n    return notes[thought], [thought], notes[THINK]",
        '[{"name": "a", "reasoning": "b", "plan": [{"say": "Thought: [think] (note: c)"}]}]',
        "Reasoning: rows matter.\n<plan>Clear them.</plan>",
    ],
)
def test_code_skills_and_plans_stay_whole(text):
    assert without_thoughts(f"<think>Hm.</think>{text}") == text
