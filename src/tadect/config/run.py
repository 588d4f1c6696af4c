"""Everything that one training run depends on. `docs/configuration.md` explains each key."""

from math import ceil
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic import model_validator as validator

from tadect.config.section import Section
from tadect.schema.mapping import PAPER_PRECEDENCE, BlankPolicy, Precedence
from tadect.schema.model_names import repository_of

Share = Annotated[float, Field(ge=0, lt=1)]
LabelerName = Literal["chexpert", "negbio"]


class ImageSettings(Section):
    size: PositiveInt
    slices: PositiveInt = 32
    hu_window: tuple[float, float] = (-1000, 400)

    @validator(mode="after")
    def _window_is_ordered(self) -> Self:
        if self.hu_window[0] >= self.hu_window[1]:
            raise ValueError("hu_window must be [low, high]")
        return self


class LabelSettings(Section):
    blanks: BlankPolicy = "excluded"
    precedence: Precedence = PAPER_PRECEDENCE
    section: Literal["impression", "findings"] = "impression"


class VisionSettings(Section):
    architecture: str
    weights: Annotated[str, Field(pattern=r"^(hf-hub:|local-dir:|timm:|biovil:).+")] | None
    options: dict[str, Any] = Field(default_factory=dict)
    frozen: tuple[str, ...] = ()

    @validator(mode="after")
    def _options_load_nothing(self) -> Self:
        """Or a run folder's settings could have timm unpickle a file."""
        for key in self.options:
            if key.startswith(("pretrained", "checkpoint_path")):
                raise ValueError(f"options.{key} loads weights. Name them in `weights`")
        return self

    @property
    def repository(self) -> str | None:
        """On the Hugging Face hub, if that is where the weights are."""
        scheme, _, place = (self.weights or "").partition(":")
        by_scheme = {"hf-hub": place, "timm": f"timm/{place}", "biovil": repository_of(place)}
        return by_scheme.get(scheme)


class DecoderShape(Section):
    """Named as in `transformers`."""

    model_type: str
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt


class DecoderSettings(Section):
    weights: str | None
    shape: DecoderShape | None = None


class LoraSettings(Section):
    rank: PositiveInt
    alpha: PositiveFloat
    dropout: Share


class CrossAttentionSettings(Section):
    every: PositiveInt
    heads: PositiveInt
    head_width: PositiveInt


class ModelSettings(Section):
    vision: VisionSettings
    decoder: DecoderSettings
    lora: LoraSettings
    cross_attention: CrossAttentionSettings
    visual_tokens: PositiveInt
    summary_tokens: NonNegativeInt
    logit_scale: PositiveFloat

    @validator(mode="after")
    def _decoder_has_a_source(self) -> Self:
        if self.decoder.weights is None and self.decoder.shape is None:
            raise ValueError(
                "give the decoder `weights`, or a `shape` to pretrain on the training reports"
            )
        return self


class CounterfactualSettings(Section):
    margin: PositiveFloat
    stability_weight: NonNegativeFloat
    grids: Annotated[tuple[Annotated[int, Field(ge=3)], ...], Field(min_length=1)]
    targets: Literal["region", "present"] = "region"
    global_slots: Literal["untargeted", "ignored"] = "untargeted"


class ObjectiveSettings(Section):
    minimax_weight: NonNegativeFloat
    counterfactual_weight: NonNegativeFloat
    completeness_weight: NonNegativeFloat
    text_weight: NonNegativeFloat
    prevalence_epsilon: PositiveFloat
    extractors: Annotated[tuple[LabelerName, ...], Field(min_length=1)]
    anchor_gate: bool
    counterfactual: CounterfactualSettings

    @property
    def extractors_in_use(self) -> tuple[LabelerName, ...]:
        """Without the minimax term, no report is decoded or labelled in training."""
        return self.extractors if self.minimax_weight else ()


class AugmentationSettings(Section):
    degrees: NonNegativeFloat
    shift: Share
    zoom: Share
    contrast: Share


class LoopSettings(Section):
    steps: PositiveInt
    batch: PositiveInt
    learning_rate: PositiveFloat
    warmup_steps: NonNegativeInt
    weight_decay: NonNegativeFloat
    clip_norm: PositiveFloat | None
    validate_every: PositiveInt
    report_tokens: PositiveInt
    betas: tuple[Share, Share] = (0.9, 0.999)
    vision_learning_rate: PositiveFloat | None = None
    clip_value: PositiveFloat | None = None
    decay: tuple[PositiveInt, Share] | None = None
    """Every so many steps, by this factor, in place of the cosine."""


class TrainingSettings(LoopSettings):
    micro_batch: PositiveInt
    gradient_checkpointing: bool
    path: Literal["fast", "plain"] = "fast"
    tokens_in_a_pass: PositiveInt = 256
    augmentation: AugmentationSettings

    def parts(self, gpus: int) -> int:
        """The micro-batches of each GPU in a step."""
        return ceil(self.batch / gpus / self.micro_batch)


class RunSettings(Section):
    images: ImageSettings
    labels: LabelSettings
    model: ModelSettings
    objective: ObjectiveSettings
    training: TrainingSettings

    def deciding(self) -> dict[str, Any]:
        """`record`, without the keys that only bear on time and memory."""
        how = {"training": {"micro_batch", "gradient_checkpointing", "path", "tokens_in_a_pass"}}
        return self.model_dump(mode="json", exclude_defaults=True, exclude=how)
