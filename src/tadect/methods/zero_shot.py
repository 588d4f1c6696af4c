"""Prompts an image-text model from the hub for reports."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image
from transformers import (
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    CLIPImageProcessor,
    CLIPVisionConfig,
    LlavaConfig,
    LlavaForConditionalGeneration,
    LlavaProcessor,
)

from tadect.config.architectures import ZeroShotSettings
from tadect.config.workflow import SelectionSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.datasets.views import StudyViews
from tadect.methods.prediction import model_identity, store_predictions
from tadect.models.base import Batch, Model, Predictions, Sources
from tadect.models.device import Device
from tadect.models.hub import load_pretrained
from tadect.models.writing.sampling import GumbelNoise
from tadect.schema.errors import InputError
from tadect.schema.model_outputs import decode_reports
from tadect.schema.stored_run import StoredRun

# Any image-text-to-text model that `transformers` loads, asked for a report without training.

STAND_IN_TEMPLATE = (
    "{% for part in messages[0].content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}"
)


class ZeroShot(Model):
    def __init__(self, folder: Path, settings: ZeroShotSettings, device: Device) -> None:
        super().__init__(settings, Sources())
        try:
            self.model, info = load_pretrained(
                AutoModelForImageTextToText, folder, dtype=device.dtype
            )
            self.processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            content = [{"type": "image"}, {"type": "text", "text": settings.prompt}]
            self.prompt = self.processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"transformers can't load {folder} as an image-text-to-text model "
                f"({str(error).strip().splitlines()[0]:.200}). A checkpoint in LLaVA's own format "
                "must be converted first; see docs/baselines.md."
            ) from error
        if missing := sorted(info["missing_keys"]):
            raise InputError(
                f"{folder} lacks {len(missing)} weights, such as {missing[0]}. Download it again."
            )
        self.model.to(device.name).eval()

    def predict(self, batch: Batch) -> Predictions:
        """Decode a report greedily from each study's first view or a volume's middle slice."""
        return Predictions(reports=self._generate(batch.images))

    def sample(self, batch: Batch, count: int) -> list[list[str]]:
        repeated = (image.expand(count, -1, -1, -1) for image in batch.images)
        return [self._generate(images, GumbelNoise(count)) for images in repeated]

    def _generate(self, images: torch.Tensor, *processors: GumbelNoise) -> list[str]:
        pixels = (255 * images[:, (images.shape[1] - 1) // 2]).round().byte().cpu().numpy()
        bos_token = self.processor.tokenizer.bos_token
        inputs = self.processor(
            images=[[Image.fromarray(image).convert("RGB")] for image in pixels],
            text=[self.prompt] * len(pixels),
            add_special_tokens=not (bos_token and self.prompt.startswith(bos_token)),
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)
        tokens = self.model.generate(
            **inputs,
            max_new_tokens=self.settings.text.longest,
            do_sample=False,
            num_beams=1,
            logits_processor=[*processors],
        )
        prompt_length = 0 if self.model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        written = tokens[:, prompt_length:].tolist()
        return decode_reports(self.processor.tokenizer, written, self.prompt)


def save_stand_in(decoder: str, folder: Path) -> None:
    """Save a tiny LLaVA with random weights, for the configs that download nothing."""
    tokenizer = AutoTokenizer.from_pretrained(
        decoder, extra_special_tokens={"image_token": "<image>"}
    )
    text = AutoConfig.from_pretrained(decoder, vocab_size=len(tokenizer))
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    vision = CLIPVisionConfig(**shape, num_attention_heads=2, image_size=32, patch_size=16)
    config = LlavaConfig(
        vision_config=vision, text_config=text, image_token_index=tokenizer.image_token_id
    )
    torch.manual_seed(0)
    LlavaForConditionalGeneration(config).save_pretrained(folder)
    LlavaProcessor(
        CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        tokenizer,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=STAND_IN_TEMPLATE,
    ).save_pretrained(folder)


# Generates a zero-shot model's reports, and stores them like those of a trained run.

STAND_IN = "a tiny LLaVA with random weights"


def generate_zero_shot_reports(
    run: StoredRun,
    cohort: Cohort,
    cache: ImageCache,
    settings: ZeroShotSettings,
    folder: str,
    device: Device,
    decoding: SelectionSettings | None = None,
) -> None:
    """`folder` holds the model or, if no weights are named, the decoder for a stand-in."""
    with TemporaryDirectory() as scratch:
        if not settings.weights:
            save_stand_in(folder, Path(scratch))
        model = ZeroShot(Path(folder if settings.weights else scratch), settings, device)
        identity = {"model": model_identity(folder), "settings": settings.record()}
        views = StudyViews(cache, None, paired=False)
        store_predictions(
            run, cohort, views, model, identity, settings.batch, device, None, decoding
        )
    model_name = settings.weights or STAND_IN
    run.write_untrained_record(cohort.dataset, model_name, settings.model_dump(mode="json"))
