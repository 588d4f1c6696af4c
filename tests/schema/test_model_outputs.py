"""The wrappings follow each family's chat template, around invented text."""

import time

import pandas as pd
import pytest
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast

from tadect.datasets.iu import _read_reports
from tadect.schema.model_outputs import decode_reports, unwrap, unwrap_all

REPORT = "Small left effusion. No edema."
PARTS = {"R": REPORT, "P": "Look for pneumonia.", "T": "A fracture, or is it?"}
WRAPPINGS = {
    "think": "<think>{T}</think>\n\n{R}",
    "think after the report": "{R}\n<think>{T}",
    "answer": "<think>{T}</think>So:<answer> {R} </answer> Done.",
    "answer in unclosed reasoning": "<think>{T}<answer>{R}",
    "tags named in the reasoning": "I must use <answer> tags. {T}</think>{R}",
    "DeepSeek-R1": "{T}\n</think>\n\n{R}",
    "DeepSeek's chat": "Be brief.<\uff5cUser\uff5c>{P}<\uff5cAssistant\uff5c><think>{T}</think>{R}"
    "<\uff5cend\u2581of\u2581sentence\uff5c>",
    "Kimi": "\u25c1think\u25b7{T}\u25c1/think\u25b7{R}",
    "Magistral": "[THINK]{T}[/THINK]{R}",
    "ChatML": "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nUse <think> tags. {P}"
    "<|im_end|>\n<|im_start|>assistant\n{R}<|im_end|><|endoftext|>",
    "ChatML, skipped": "system\nYou are a helpful assistant.\nuser\n{P}\nassistant\n{R}",
    "ChatML, run on": "{R}<|im_end|>\n<|im_start|>user\n{P}<|im_end|><|im_start|>assistant\n{T}",
    "an example in the prompt": "user\n{P}\nassistant\n{T}\nuser\n{P}\nassistant\n{R}",
    "Gemma": "<bos><start_of_turn>user\n{P}<end_of_turn>\n<start_of_turn>model\n{R}<end_of_turn>",
    "Gemma, on Windows": " user\r\n{P}\r\nmodel\r\n{R}",
    "Gemma 4": "<|turn>user\n{P}<turn|>\n<|turn>model\n<|channel>thought\n{T}<channel|>{R}<turn|>",
    "MedGemma": "user\n\n\n{P}\nmodel\n<unused94>thought\n{T}<unused95>{R}<eos><pad>",
    "Llama 2": "<s>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\n{P} [/INST] {R} </s>",
    "Llama 3": "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\n{P}<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\n{R}<|eot_id|>",
    "Llama 3, skipped": "system\n\nToday Date: 26 Jul 2024\n\nuser\n\n{P}assistant\n\n{R}",
    "Phi-3": "<|user|>\n<|image_1|>\n{P}<|end|>\n<|assistant|>\n{R}<|end|>",
    "Phi-4": "<|im_start|>user<|im_sep|>{P}<|im_end|><|im_start|>assistant<|im_sep|>{R}",
    "gpt-oss": "<|channel|>analysis<|message|>{T}<|end|><|start|>assistant<|channel|>final"
    "<|message|>{R}<|return|>",
    "gpt-oss, skipped": "analysis{T}assistantfinal{R}",
    "LLaVA": "USER:  \n{P} ASSISTANT: {R}",
    "Vicuna": "A chat between a curious human and an assistant. USER: {P} ASSISTANT: {R}</s>",
    "Vicuna, run on": "{R}</s>USER: {P} ASSISTANT: {T}",
    "Vicuna 0": "###Human: {P}###Assistant: {R}",
    "Alpaca": "### Instruction:\n{P}\n\n### Response:\n{R}",
    "SmolVLM": "<|im_start|>User:<image>{P}<end_of_utterance>\nAssistant: {R}<end_of_utterance>",
    "SmolVLM, skipped": "User:\n\n\n{P}\nAssistant: {R}",
    "GLM": "<think>{T}</think><|begin_of_box|>{R}<|end_of_box|>",
    "GPT-2": "<|endoftext|>{R}<|endoftext|>{T}",
    "MAIRA-2": "<obj> Small left effusion.<box><x1><y4><x55><y78></box></obj><obj> No edema.</obj>",
    "Qwen-VL": "Small<ref> left effusion</ref><box>(45,37),(73,80)</box>. No edema.<box>(1,",
    "Qwen2-VL": "Small <|object_ref_start|>left effusion<|object_ref_end|><|box_start|>(1,2),(3,4)"
    "<|box_end|>. No edema.",
    "Qwen2-VL, skipped": "Small left effusion(451,379),(731,806). No edema.",
    "CheXagent": "<|ref|>Small left effusion<|/ref|><|box|>(5,6),(7,8)<|/box|>. No edema.",
    "PaliGemma": "<loc0102><loc0300><loc0512><loc0900> {R}",
}


@pytest.mark.parametrize("family", WRAPPINGS)
def test_only_the_report_is_left_of_each_familys_output(family):
    assert unwrap(WRAPPINGS[family].format(**PARTS)) == REPORT


@pytest.mark.parametrize(
    "output",
    [
        "<think>{T}",
        "<unused94>thought\n{T}",
        "<|channel|>analysis<|message|>{T}",
        "analysis{T}",
        "[INST] {P} [/INST]",
        "user\n{P}\nassistant\n<think>\n{T}",
    ],
)
def test_an_output_that_is_cut_off_before_its_answer_is_empty(output):
    assert unwrap(output.format(**PARTS)) == ""


@pytest.mark.parametrize(
    "report",
    [
        "Right pneumothorax.\nAssistant: Dr. X\nNo effusion.",
        "ASSISTANT: None\nFINDINGS: Right pneumothorax.",
        "User: jsmith\nRight pneumothorax.\nAssistant: J. Smith",
        "Right pneumothorax. USER: J. Smith ASSISTANT: A. Jones",
        "SYSTEM: Philips\nRight pneumothorax.\nASSISTANT: A. Jones",
        "A pacemaker of an unknown\nmodel\nis seen. Dilated collecting\nsystem\n",
        "Edema in a drug user\n\nTold to the physician assistant\n\nNo effusion.",
        "analysis of the film shows a nodule <5 mm (series 3, image 12), I think. <unk> .",
        " Padded. \n",
    ],
)
def test_a_radiologists_report_with_a_chats_words_is_unchanged(report):
    assert unwrap(report) == report


def test_no_real_report_changes(real_data):
    reports = list(pd.read_csv(real_data / "ct_reports.csv").select_dtypes("str").stack().dropna())
    for study in _read_reports(real_data / "openi"):
        reports += filter(None, [study.findings, study.impression, study.indication])
    assert len(reports) > 5000 and unwrap_all(reports, "real") == reports


def test_text_after_a_word_level_models_end_token_stays():
    assert unwrap("</s><s>no edema</s>small effusion</s>") == "no edema\n\nsmall effusion"


def test_among_outputs_with_only_a_closing_tag_one_without_it_was_cut_off(caplog):
    outputs = [f"Hm.</think>{REPORT}"] * 2 + ["Hm, a fracture or"]
    assert unwrap_all(outputs, "r1") == [REPORT, REPORT, ""]
    assert "r1: 3 of 3 outputs were unwrapped" in caplog.text and "1 of them ended" in caplog.text


def test_reasoning_that_has_lost_its_markers_is_pointed_out(caplog):
    unwrap_all([f"thought\nHm.{REPORT}"], "medgemma")
    assert "skip_special_tokens=False" in caplog.text


@pytest.mark.parametrize(
    "unit", [" ", "\n", "<think>", "</think>", "<box>", "<box>1", "user\n", "[INST]", "<|", "(1,"]
)
def test_a_long_repetitive_output_takes_no_quadratic_time(unit):
    start = time.process_time()
    unwrap("a" + unit * (200_000 // len(unit)))
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    ("prompt", "written", "report"),
    [
        ("model\n", "<unused94> Hm. <unused95> Clear. <odd> <eos> <unk>", "Clear."),
        ("model\n", "<unused94> Hm.", ""),
        ("assistant\n<think>\n", "Hm. </think> Clear.", "Clear."),
        ("assistant\n<think>\n", "Hm.", ""),
    ],
)
def test_decoding_drops_reasoning_whose_markers_are_special_tokens(prompt, written, report):
    special = ["<unused94>", "<unused95>", "</think>", "<odd>"]
    vocabulary = {word: n for n, word in enumerate(["<unk>", "<eos>", "Hm.", "Clear.", *special])}
    words = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    words.decoder = decoders.Fuse()
    words.add_special_tokens(special)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<eos>", unk_token="<unk>"
    )
    tokens = [vocabulary[word] for word in written.split()]
    assert decode_reports(tokenizer, [tokens], prompt) == [report]
