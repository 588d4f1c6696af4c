"""Takes the report out of a model's output, which may hold a chat, reasoning and boxes too.

Every repeat in these patterns is bounded or follows a literal, so each takes linear time.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any

from tadect.schema.report_text import clean_report

log = logging.getLogger(__name__)

VERSION = "unwrapping 1"
"""Raise it when `unwrap` changes, so that imported outputs are imported again."""

_ROLES = "system|developer|user|assistant|model"
_ANSWERING = re.compile(r"assistant|model|/INST|Response", re.I)
_TURN = re.compile(
    rf"""(?i:
      (?:<\|im_start\|>|<start_of_turn>|<\|turn>|<\|start\|>)\ ?(?:{_ROLES})\b:?  # ChatML, Gemma
    | <\|(?:start_header_id|header_start)\|>(?:{_ROLES})                        # Llama 3 and 4
    | <[|\uff5c](?:{_ROLES})[|\uff5c]>:?                                        # Phi, DeepSeek
    ) | \[/?INST\] | \[SYSTEM_PROMPT\]                                          # Llama 2, Mistral
    """,
    re.X,
)
# Roles as plain words, which Vicuna and SmolVLM use, and which `skip_special_tokens` leaves of the
# others. A radiologist may write the same words, so they count only in a text that opens as a chat.
_PLAIN_TURN = re.compile(
    rf"""(?<![^\s>])(?:USER|HUMAN|ASSISTANT):(?!\ ?D[Rr]\b|\ [\w.]{{1,30}}\r?\n)
    | (?:^\ ?|(?<=>)|\#\#\#\ ?)(?:System|User|Human|Assistant):(?!\ ?Dr\b|\ [\w.]{{1,30}}\r?\n)
    | \#\#\#\ (?:Instruction|Response):
    | (?:^\ ?|(?<=>))(?:{_ROLES})\ ?\r?$
    | (?<=\S)(?:user|assistant)(?=\r?\n\r?\n)                      # Llama 3 has no break before it
    """,
    re.X | re.M,
)
_SYSTEM_PROMPT = re.compile(r"A chat between |You are |Below is an instruction ")
_END_OF_TURN = re.compile(
    r"<\|(?:im_end|eot_id|eom_id|eot|end|endoftext|end_of_text|return)\|>"
    r"|<end_of_turn>|<turn\|>|<end_of_utterance>|<\uff5cend\u2581of\u2581sentence\uff5c>"
)
# Word-level models write these between sentences or sections too, so the text after them stays.
_END_OF_TEXT = re.compile(r"</s>|<eos>")

_THINK = "(?i:think|thinking|thought|reasoning)"
_OPENS = (
    rf"<{_THINK}>|\[THINK\]|\u25c1think\u25b7|<unused94>|<\|channel>|<\|begin_of_thought\|>"
    r"|<\|channel\|>(?:analysis|commentary)|(?:\A|(?<=assistant))analysis(?=[A-Z])"
)
_CLOSES = (
    rf"</{_THINK}>|\[/THINK\]|\u25c1/think\u25b7|<unused95>|<channel\|>|<\|end_of_thought\|>"
    r"|<\|channel\|>final|assistantfinal"
)
_REASONING = re.compile(
    rf"(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})|(?P<answer>(?i:<answer>))|(?P<end>(?i:</answer>))"
)
_TOKEN = r"""
      (?:<(?:box|quad|bbox)>|<\|(?:box|det|box_start|quad_start)\|>)[\d\s,.()\[\]]{0,400}+
    | </?(?:obj|ref|box|quad|bbox|phrase|object|grounding)>
    | <(?:[xy]|loc_?|seg|patch_index_)\d{1,4}>                    # MAIRA-2, PaliGemma, Kosmos-2
    | \(\d{1,4},\d{1,4}\),\(\d{1,4},\d{1,4}\)                     # Qwen-VL's, without its tokens
    | \[\[\d{1,4}(?:,\ ?\d{1,4}){3}\]\]                           # InternVL's, likewise
    | <[|\uff5c][\w/\u2581]{1,40}[|\uff5c]>
    | <(?:s|bos|pad|image|image_soft_token|(?:start|end)_of_image|fake_token_around_image)>
"""
_TOKENS = re.compile(rf"\ ?(?:(?:{_TOKEN})\ ?)++(?P<punctuation>[.,;:](?!\d))?", re.X)


def unwrap(output: str) -> str:
    """Return the report in a model's output. A text without a model's markers is unchanged."""
    answer = _without_reasoning(_answering_turn(output))
    turns = (_without_tokens(turn) for turn in _END_OF_TURN.split(answer))
    # GPT-2 and a batch that is padded on the left have an end token before the text too.
    report = next((turn for turn in turns if turn.strip()), "")
    return output if report == output or not output.strip() else report.strip()


def unwrap_all(
    outputs: Sequence[str], source: str, prompts: Sequence[str] = (), pretokenized: bool = False
) -> list[str]:
    """Unwrap one system's outputs, and say how many that changed."""
    reports = [*map(unwrap, outputs)]
    for row, prompt in enumerate(_without_tokens(prompt).strip() for prompt in prompts):
        if prompt and reports[row].lstrip().startswith(prompt):
            reports[row] = reports[row].lstrip().removeprefix(prompt).lstrip()
    # DeepSeek-R1's template opens the reasoning in the prompt, so a cut-off output has no marker.
    first_markers = [_REASONING.search(output) for output in outputs]
    if sum(bool(marker and marker["closes"]) for marker in first_markers) > len(outputs) / 2:
        reports = [
            "" if new == old.strip() else new for new, old in zip(reports, outputs, strict=True)
        ]
    if pretokenized:  # Such text is scored as it stands, with any `</s>`.
        sides = zip(reports, outputs, strict=True)
        reports = [old if clean_report(old).split() == new.split() else new for new, old in sides]
    if changed := [new for new, old in zip(reports, outputs, strict=True) if new != old]:
        empty = changed.count("")
        log.warning(
            "%s: %d of %d outputs were unwrapped from reasoning, prompts or special tokens.%s",
            source,
            len(changed),
            len(outputs),
            f" {empty} of them ended before any answer, and count as empty." if empty else "",
        )
    if count := sum(report.startswith("thought\n") for report in reports):
        log.warning(
            "%s: %d outputs start with reasoning whose end is not marked, so it is read as part "
            "of the report. Decode them again with skip_special_tokens=False.",
            source,
            count,
        )
    return reports


def decode_reports(tokenizer: Any, tokens: Iterable[Sequence[int]], prompt: str) -> list[str]:
    """Decode the tokens that follow `prompt`. `skip_special_tokens` would hide the markers."""
    names = ("bos", "eos", "pad", "unk", "image")
    skipped = {getattr(tokenizer, f"{name}_token_id", None) for name in names}
    for number, token in tokenizer.added_tokens_decoder.items():
        if token.special and unwrap(token.content) == token.content:
            skipped.add(number)
    opened = re.search(rf"(?:{_OPENS})\s*\Z", prompt)
    texts = (tokenizer.decode([one for one in row if one not in skipped]) for row in tokens)
    outputs = [(opened[0] if opened else "") + text.strip() for text in texts]
    return unwrap_all(outputs, "The model")


def _answering_turn(output: str) -> str:
    """Return the model's last turn, since earlier ones are the prompt's examples."""
    marks = list(_TURN.finditer(output))
    if not any(_ANSWERING.search(mark[0]) for mark in marks):
        marks = _plain_turns(output) or marks
    if not marks:
        return output
    first = output[: marks[0].start()]
    ends = [*(mark.start() for mark in marks[1:]), len(output)]
    answers = [
        output[mark.end() : end]
        for mark, end in zip(marks, ends, strict=True)
        if _ANSWERING.search(mark[0])
    ]
    # A model that was not stopped at its end token goes on to invent the user's next turn.
    ran_on = _END_OF_TURN.search(first) or _END_OF_TEXT.search(first)
    if not answers or (ran_on and _bare(first) and not _ANSWERING.search(marks[0][0])):
        return first
    return answers[-1]


def _plain_turns(output: str) -> list[re.Match[str]]:
    marks = list(_PLAIN_TURN.finditer(output))
    if not any(_ANSWERING.search(mark[0]) for mark in marks[1:]):
        return []
    first = output[: marks[0].start()]
    is_chat = not _bare(first) or _SYSTEM_PROMPT.match(_bare(first)) or _END_OF_TEXT.search(first)
    return marks if (is_chat or "<image>" in output) and not _ANSWERING.search(marks[0][0]) else []


def _without_reasoning(text: str) -> str:
    kept, start, is_kept, is_reasoning = [], 0, True, False
    for marker in _REASONING.finditer(text):
        if is_kept:
            kept.append(text[start : marker.start()])
        # Reasoning that was never opened here was opened by the prompt.
        if marker["answer"] or (marker["closes"] and not is_reasoning):
            kept = []
        start, is_reasoning = marker.end(), bool(marker["opens"])
        is_kept = not (marker["opens"] or marker["end"])
    return " ".join([*kept, text[start:]] if is_kept else kept)


def _without_tokens(text: str) -> str:
    return _TOKENS.sub(lambda run: run["punctuation"] or " ", _END_OF_TEXT.sub("\n\n", text))


def _bare(text: str) -> str:
    return _without_tokens(_END_OF_TURN.sub("", text)).strip()
