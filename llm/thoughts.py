"""Separates what a model thinks from what it says, in time linear in the length of the text.

Three filters, each stricter than the last:

- `without_thoughts`, for every reply, drops only marks that can mean nothing else, as `<think>`.
- `outside_thoughts`, for reading an answer, also drops tags such as `<analysis>` and `<private>`.
- `spoken`, for what another seat will hear, also drops asides and headed text such as `Plan:`.
"""
# ruff: noqa: RUF001 (models write full-width punctuation too)

import html
import json
import re
from collections.abc import Callable

_NameTest = Callable[[str], object]

MAX_REPLY = 500_000
"""Characters. A longer reply counts as cut off."""

_MARK = re.compile(
    r"(?=[`<◁\[]|assistant)(?:"  # Passes quickly over ordinary text.
    r"(?P<code>```(?!think|thought|reason)\w*\n(?:(?!```).)*+```)"
    # In the Harmony, Solar and Apriel formats, whatever precedes these is a thought.
    r"|(?P<final><\|channel\|>final(?: ?<\|constrain\|>\w+)?|assistantfinal(?: ?json)?"
    r"|<\|begin\|>assistant<\|content\|>|\[BEGIN FINAL RESPONSE\])"
    # Harmony, Gemma, MedGemma and Apertus open and close a thought with these.
    r"|(?P<opens><\|channel\|?>|<unused94>|<\|inner_prefix\|>)"
    r"|(?P<closes><channel\|>|<unused95>|<\|inner_suffix\|>)"
    # Any tag: <name>, </name>, [name], <|begin_of_name|> and the like.
    r"|(?P<tag>(?:[<◁][|｜]?|(?<![\w\])])\[|\[(?=/)) ?"
    r"(?:(?P<end>/ ?|end[_ ](?:of[_ ])?)|(?:begin|start)[_ ](?:of[_ ])?)?"
    r"(?P<name>[^\W\d][\w:-]{0,40}+(?: [a-z]{1,20}+(?=[>\]]))?)"
    r"(?:\s[^<>\[\]]{0,200}+)?(?<!/)[|｜]?[>▷\]]))",
    re.IGNORECASE | re.DOTALL,
)
_CONTROL = re.compile(r"<[|｜][\w▁]{1,40}[|｜]>|<\w{1,40}\|>|\[END FINAL RESPONSE\]")
_THINKING = re.compile(
    r"(?:\w+:)?(?:(?:inner|internal|private|hidden|chain[_ -]of)[_ -]?)?"
    r"(?:think(?:ing)?|thoughts?|reasoning|scratch_?pad|monologue|思考)"
    r"(?:[_ -](?:process|scratchpad))?"
)
_PRIVATE = re.compile(
    r"think|thought|reason|analy[sz]|scratch|monolog|reflect|rationale|deliberat|strateg"
    r"|inner|internal|private|hidden|secret|^(?:plan|planning|notes?|cot|aside|details)$|思考"
)

# Names that mark speech. If a JSON object has several such fields, the earliest here wins.
_SPEECH = r"say|says|speech|speak|speaking|spoken|words|message|statement|dialogue|utterance|aloud"
_SPEECH += r"|public|response|reply|answer|output|final"
_SPEECH_NAME = re.compile(rf"(?:(?:public|final|spoken|my)[_ -]?)?(?:{_SPEECH})", re.IGNORECASE)
_SPEECH_TAG = re.compile(rf"<({_SPEECH_NAME.pattern})(?: [^<>]{{0,200}})?>", re.IGNORECASE)
_STYLE_TAG = re.compile(r"</?(?:[biupq]|em|strong)>|<\w+ ?/>|^```\w*$", re.MULTILINE)
_OBJECT = re.compile(r"""\{\s*["'][\w -]{1,40}["']\s*:""")
# A phrase that introduces a thought: "Plan", "my private notes", "reasoning for this move".
_THOUGHT = (
    r"(?:(?:here(?: is|'s| are) )?(?:my|a|the|I) )?(?:"
    r"(?:inner|internal|private|hidden|secret)(?:ly)?"
    r"(?![ _](?:alliance|deal|pact|offer|proposal))(?:[ _]\w{1,12}){0,2}"
    r"|(?:(?:brief|strategic|step.by.step|chain.of).)?"
    r"(?:thoughts?|think(?! about)(?:s|ing)?|reason(?:ing)?|analysis|rationale|reflection"
    r"|scratchpad|strategy|explanation|justification|monologue|aside|why|note|plan|intent(?:ion)?"
    r"|ooc|思考|推理)(?: process| steps| to (?:my|him|her)?self"
    r"| (?:for|about|behind|this|I)(?: \w{1,12}){1,4}(?=\W{0,2}:))?"
    r"|(?:notes? )?to (?:my)?self)"
)
_LABEL = rf"{_THOUGHT}|(?P<speech>(?:here(?: is|'s) |what )?(?:I )?{_SPEECH_NAME.pattern})"
# Such a phrase, or a name for speech, as a heading: "Thought:", "**Say:**", "## Response".
_HEADING = re.compile(
    rf"(?:^[^\w\n]{{0,8}}(?:\d[.)][ *]{{1,4}})?"
    rf"|(?<=[.!?,\"”。])[^\w\n]{{1,4}}|[(\[]|(?<!\w )\*)_{{0,2}}"
    rf"(?:{_LABEL})(?: ?\([^()\n]{{0,40}}\)| \d{{1,3}})?"
    r"(?:[*_]{0,2} ?[:：][*_]{0,2}|[)\]*_]{1,3}:?|(?<!I think) [-–—] "
    r"|(?:\.\.\.|…)?[-= \r]{0,9}$)|💭",
    re.IGNORECASE | re.MULTILINE,
)
_THOUGHT_FENCE = re.compile(
    r"```(?:think|thought|reason)\w*\n.*?(?:```|\Z)|<!--.*?(?:-->|\Z)", re.IGNORECASE | re.DOTALL
)
# "(Note: ...)" or "*thinks: ...*".
_ASIDE = re.compile(
    rf"[(\[]{_THOUGHT}(?:[:,]| [-–—] )(?:[^()\[\]]|[(\[][^()\[\]]*+[)\]])*+[)\]]"
    rf"|(?<!\*)\*(?:{_THOUGHT})[:,] [^*]++\*(?!\*)",
    re.IGNORECASE,
)
# A sentence of its own in brackets or italics is about the speaker, and not for the listener.
_STAGE_DIRECTION = re.compile(
    r"(?:^ {0,8}|(?<=[.!?\"”]) )"
    r"(?:[*_]?[(\[](?:[^()\[\]]|\([^()]*+\))*+[)\]][*_]?|\*[^*\n]++\*|_[^_\n]++_)(?!,| [a-z])",
    re.MULTILINE,
)
_PLAIN_BRACKETS = str.maketrans("＜＞【】（）", "<>[]()")
_QUOTED_LINE = re.compile(r'^[ >*]{0,4}(["“][^"“”\n]++["”])[ *\r]{0,4}$', re.MULTILINE)
_REPORTED = re.compile(r"(?<!I) (?:said|says|wrote|claimed):\s{1,9}[\"“]")


def without_thoughts(text: str) -> str:
    """A reply without the thoughts that its model marked as such."""
    return storable(_outside(text[:MAX_REPLY], _is_native, keeps_code=True))


def outside_thoughts(text: str) -> str:
    """The text that is under no tag with a name like `analysis` or `private`."""
    if not any(sign in text for sign in ("<", "[", "◁", "```", "assistantfinal")):
        return text.strip()  # Most replies, at a fraction of the cost.
    # An unclosed <hidden> may be quoted from the game, so fewer names count without a closing tag.
    return _without_tags(
        _THOUGHT_FENCE.sub("", text),
        if_closed=_PRIVATE.search,
        if_unclosed=lambda name: name == "analysis" or _THINKING.fullmatch(name),
    )


def spoken(text: str) -> str:
    """The part of a text that may be said aloud. It is empty if a thought has no clear end."""
    text = outside_thoughts(html.unescape(text[:MAX_REPLY]).translate(_PLAIN_BRACKETS))
    # Harmony's first channel, from a server that drops special tokens.
    if re.match(r"analysis[A-Z]", text):
        return ""
    text = re.sub(r"\{(/?\w+)\}", r"[\1]", _STYLE_TAG.sub("", text))
    text = _without_tags(text, lambda name: not _SPEECH_NAME.fullmatch(name), _PRIVATE.search)
    if tags := list(_SPEECH_TAG.finditer(text)):
        text = text[tags[-1].end() :].partition("</")[0]
    if found := _OBJECT.search(text):
        return _speech_field(text[found.start() :])
    return storable(_STAGE_DIRECTION.sub("", _under_speech_heading(_ASIDE.sub("", text))).strip())


def storable(text: str) -> str:
    """JSON can spell half of a character, which no file can hold."""
    return text.encode(errors="replace").decode()


def _is_native(name: str, mark: str) -> bool:
    """Of the tags in square brackets, only Mistral's cannot also be prose or code."""
    return mark in ("[THINK]", "[/THINK]") or (mark[0] != "[" and bool(_THINKING.fullmatch(name)))


def _without_tags(text: str, if_closed: _NameTest, if_unclosed: _NameTest) -> str:
    """Drop the tags whose names pass a test, chosen by whether the text ever closes the tag."""
    marks = _MARK.finditer(text.replace("```", ""))
    closed = {mark["name"].lower() for mark in marks if mark["end"]}

    def is_thought(name: str, mark: str) -> object:
        return if_closed(name) if name in closed else mark[0] != "[" and if_unclosed(name)

    return _outside(text, is_thought)


def _outside(text: str, is_thought: Callable[[str, str], object], keeps_code: bool = False) -> str:
    """The text between thoughts, whose tags `is_thought(name, whole_tag)` picks out.

    A thought that is never closed runs to the end. A thought that is never opened runs from the
    start, because some chat templates open it in the prompt.
    """
    kept: list[str] = []
    opened: dict[str, None] = {}
    start = position = 0
    while mark := _MARK.search(text, position):
        position = mark.end()
        if mark["code"]:
            position = position if keeps_code and not opened else mark.start() + 1
            continue
        name = (mark["name"] or "").lower()
        if mark["tag"] and not is_thought(name, mark[0]):
            continue
        if not opened:
            kept.append(text[start : mark.start()])
        start = position
        if mark["final"]:
            kept, opened = [], {}
        elif not (mark["closes"] or mark["end"]):
            opened.setdefault(name)
        elif not opened:
            kept = []
        else:
            # A name that was never opened, as in <thinking>...</think>, closes the innermost.
            opened.popitem()
            while name in opened:
                opened.popitem()
    return _CONTROL.sub("", "".join(kept) + ("" if opened else text[start:])).strip()


def _speech_field(text: str) -> str:
    """The words in the JSON object that starts the text. Any other field may be a thought."""
    try:
        fields, _ = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        return ""
    names = sorted(filter(_SPEECH_NAME.fullmatch, fields), key=_SPEECH.find)
    if not names and not _PRIVATE.search(str(fields.get("type"))):
        names = [name for name in fields if name in ("text", "content")]
    words = [fields[name] for name in names if isinstance(fields[name], str)]
    return spoken(words[0]) if words else ""


def _under_speech_heading(text: str) -> str:
    """The text under the last heading such as `Say:`, up to any such as `Thought:`.

    A thought may have several paragraphs, so only a heading or a last line in quotes ends it.
    """
    start, end = 0, None
    for heading in _HEADING.finditer(text):
        if not heading["speech"]:
            end = heading.start() if end is None else end
        elif _starts_speech(text, heading):
            start, end = heading.end(), None
    words = text[start:end].strip()
    # A first or last line in quotes is the speech, and the other lines are about the speech.
    first, last = words.partition("\n")[0], (words or text[start:].rstrip()).rpartition("\n")[2]
    quoted = _QUOTED_LINE.match(first) or _QUOTED_LINE.match(last)
    return quoted[1] if quoted and not _REPORTED.search(words) else words


def _starts_speech(text: str, heading: re.Match[str]) -> bool:
    """False for a stressed word, an item in a thought's list, or the label of a move's number."""
    starts_line = not heading.start() or text[heading.start() - 1] == "\n"
    stressed = not starts_line and not re.search(r"[:：\]]", heading[0])
    listed = starts_line and re.match(r"\s*(?:[-*•] |\d)", heading[0])
    numbered = re.match(r"\W*\d", text[heading.end() : heading.end() + 8])
    return not (stressed or listed or numbered)
