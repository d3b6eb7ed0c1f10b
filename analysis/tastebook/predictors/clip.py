"""An image-text scorer and embedder for CLIP-style checkpoints. It needs the extra `models`."""

from collections.abc import Sequence
from typing import Any

from tastebook.core.arrays import Floats
from tastebook.core.errors import InputError
from tastebook.core.images import open_image


class ClipScorer:
    """Scores an image against its prompt with the logit of a Hugging Face checkpoint or a local folder.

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
        self._device = device or (
            "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
        )
        try:
            self._model = (
                AutoModel.from_pretrained(checkpoint, dtype=torch.float32).to(self._device).eval()
            )
            self._processor = AutoProcessor.from_pretrained(checkpoint)
        except ImportError as error:
            raise InputError(
                f'"{checkpoint}" needs a further package: {" ".join(str(error).split())}'
            ) from None
        except (OSError, ValueError) as error:
            raise InputError(
                f'"{checkpoint}" cannot be loaded: {error} Give a Hugging Face name or a folder.'
            ) from None
        if not hasattr(self._model, "get_image_features") or not hasattr(
            self._model, "get_text_features"
        ):
            raise InputError(
                f'"{checkpoint}" is not a CLIP-style model. Choose one with image and text encoders.'
            )

    def _inputs(self, images: Sequence[str], **text: Any) -> Any:
        pictures = [open_image(path).convert("RGB") for path in images]
        return self._processor(images=pictures, return_tensors="pt", **text).to(self._device)

    def score_batch(self, prompts: Sequence[str], images: Sequence[str]) -> Floats:
        config = self._model.config
        # SigLIP was trained on lower-case text padded to full length. Fixed padding also makes batches independent.
        text = [
            prompt.lower() if config.model_type.startswith("siglip") else prompt
            for prompt in prompts
        ]
        length = config.text_config.max_position_embeddings
        inputs = self._inputs(
            images, text=text, padding="max_length", truncation=True, max_length=length
        )
        with self._torch.inference_mode():
            return self._model(**inputs).logits_per_image.diagonal().cpu().double().numpy()

    def embed_batch(self, images: Sequence[str]) -> Floats:
        """Return image embeddings of unit length."""
        with self._torch.inference_mode():
            features = self._model.get_image_features(**self._inputs(images))
            features = getattr(features, "pooler_output", features)
            return self._torch.nn.functional.normalize(features, dim=-1).cpu().double().numpy()
