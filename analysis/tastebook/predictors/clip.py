"""Score and embed images with a CLIP-style checkpoint, such as CLIP, SigLIP or PickScore.

This is a ready-made reward model for `rewards.py` to run. It needs torch and transformers, which
are optional (`pip install ".[models]"`), so they are imported only when a `ClipScorer` is made.
"""

from collections.abc import Sequence
from typing import Any

from tastebook.core.arrays import Floats
from tastebook.core.errors import InputError
from tastebook.core.images import open_image


class ClipScorer:
    """Scores an image against its prompt, by the logit of a Hugging Face or local checkpoint.

    Parameters:
        checkpoint: The checkpoint's name, or its folder.
        device: A torch device. By default, a GPU where there is one.

    Returns:
        A predictor, which may stand where a table of predictions does. It needs the extra `models`.

    Example:
        >>> clip = tastebook.ClipScorer("checkpoint")
        >>> tastebook.evaluate("rated_images.csv", {"clip": clip}).coverage["status"].tolist()
        ['scored']
    """

    def __init__(self, checkpoint: str, device: str | None = None) -> None:
        try:
            import torch
            from transformers import AutoModel, AutoProcessor
        except ImportError:
            raise InputError(
                'CLIP models need torch and transformers. In a clone: pip install ".[models]".'
            ) from None
        self._torch = torch
        if device:
            self._device = device
        elif torch.cuda.is_available():
            self._device = "cuda"
        elif torch.mps.is_available():
            self._device = "mps"
        else:
            self._device = "cpu"

        try:
            model = AutoModel.from_pretrained(checkpoint, dtype=torch.float32)
            self._model = model.to(self._device).eval()
            self._processor = AutoProcessor.from_pretrained(checkpoint)
        except ImportError as error:
            reason = " ".join(str(error).split())
            raise InputError(f'"{checkpoint}" needs a further package: {reason}') from None
        except (OSError, ValueError) as error:
            raise InputError(
                f'"{checkpoint}" cannot be loaded: {error} Give a Hugging Face name or a folder.'
            ) from None

        encodes_images = hasattr(self._model, "get_image_features")
        encodes_text = hasattr(self._model, "get_text_features")
        if not (encodes_images and encodes_text):
            raise InputError(
                f'"{checkpoint}" is not a CLIP-style model. '
                "Choose one with image and text encoders."
            )

    def _inputs(self, images: Sequence[str], **text: Any) -> Any:
        """Return the model's input tensors. `text` has the processor's arguments for prompts."""
        pictures = [open_image(path).convert("RGB") for path in images]
        return self._processor(images=pictures, return_tensors="pt", **text).to(self._device)

    def score_batch(self, prompts: Sequence[str], images: Sequence[str]) -> Floats:
        config = self._model.config
        # SigLIP was trained on lower-case text, padded to full length. Fixed padding also keeps a
        # score from depending on the rest of its batch.
        text = list(prompts)
        if config.model_type.startswith("siglip"):
            text = [prompt.lower() for prompt in prompts]
        length = config.text_config.max_position_embeddings
        inputs = self._inputs(
            images, text=text, padding="max_length", truncation=True, max_length=length
        )
        with self._torch.inference_mode():
            logits = self._model(**inputs).logits_per_image  # every image against every prompt
            return logits.diagonal().cpu().double().numpy()

    def embed_batch(self, images: Sequence[str]) -> Floats:
        """Return image embeddings of unit length."""
        with self._torch.inference_mode():
            features = self._model.get_image_features(**self._inputs(images))
            # Some models return the tensor itself, and others an object that holds it.
            features = getattr(features, "pooler_output", features)
            return self._torch.nn.functional.normalize(features, dim=-1).cpu().double().numpy()
