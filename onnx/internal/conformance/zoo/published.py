"""Models that are published as ONNX files, and what ONNX Runtime's tools make of them."""

from pathlib import Path

import numpy as np
import samples
from catalog import Feed, beside, from_hub, from_wheel, model

MINILM = "Xenova/all-MiniLM-L6-v2"
OCR = "rapidocr_onnxruntime==1.4.4"


def sentences() -> list[Feed]:
    feeds = [samples.tokens(count, length, 30000) for count, length in [(1, 128), (1, 9), (5, 37), (1, 384)]]
    return [feed | {"token_type_ids": np.zeros_like(feed["input_ids"])} for feed in feeds]


@model("minilm")
def minilm(path: Path) -> list[Feed]:
    from_hub(path, MINILM, "onnx/model.onnx")
    return sentences()


@model("minilm-int8", source="minilm", quantised=True)
def minilm_int8(path: Path) -> list[Feed]:
    from_hub(path, MINILM, "onnx/model_quantized.onnx")
    return sentences()


@model("minilm-4bit", source="minilm", quantised=True)
def minilm_4bit(path: Path) -> list[Feed]:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(str(beside(path, "minilm")), block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.save_model_to_file(str(path))
    return sentences()


@model("minilm-fused", source="minilm")
def minilm_fused(path: Path) -> list[Feed]:
    """Has ONNX Runtime's own ops for the norms, GELUs and attentions."""
    from onnxruntime.transformers.optimizer import optimize_model

    fused = optimize_model(str(beside(path, "minilm")), "bert", num_heads=12, hidden_size=384, opt_level=0)
    fused.save_model_to_file(str(path))
    as_declared = {i.name: np.int32 if i.type.tensor_type.elem_type == 6 else np.int64 for i in fused.graph().input}
    return [{name: array.astype(as_declared[name]) for name, array in feed.items()} for feed in sentences()]


@model("ocr-detect")
def ocr_detect(path: Path) -> list[Feed]:
    from_wheel(path, OCR, "rapidocr_onnxruntime/models/ch_PP-OCRv4_det_infer.onnx")
    return [{"x": samples.pages(*size)} for size in [(1, 416, 544), (1, 96, 320), (2, 224, 160)]]


@model("ocr-recognise")
def ocr_recognise(path: Path) -> list[Feed]:
    from_wheel(path, OCR, "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx")
    return [{"x": samples.pages(count, 48, width)} for count, width in [(1, 328), (1, 101), (3, 480)]]


@model("silero")
def silero(path: Path) -> list[Feed]:
    from_wheel(path, "silero-vad==6.3", "silero_vad/data/silero_vad.onnx")
    return [
        {"input": samples.sounds(count, length), "state": 0.1 * samples.noise(2, count, 128), "sr": np.array(rate)}
        for count, length, rate in [(1, 576, 16000), (1, 288, 8000), (5, 576, 16000)]
    ]


@model("magika")
def magika(path: Path) -> list[Feed]:
    from_wheel(path, "magika==1.0.3", "magika/models/standard_v3_3/model.onnx")
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice([*samples.WORDS, "=", "{", "};\n"], 2048)).encode()[:2048] for _ in range(3)]
    files = np.array([list(text) for text in texts], np.int32)
    return [{"bytes": files[:1]}, {"bytes": files}, {"bytes": rng.integers(257, size=(2, 2048), dtype=np.int32)}]


@model("piper")
def piper(path: Path) -> list[Feed]:
    from_hub(path, "rhasspy/piper-voices", "en/en_US/john/medium/en_US-john-medium.onnx")
    feeds = []
    for length in (41, 11, 97):
        phonemes = np.random.default_rng(length).integers(14, 39, (1, length))
        phonemes[:, 1::2] = 0  # a pad follows each letter
        phonemes[:, 0], phonemes[:, -1] = 1, 2  # start and end
        without_noise = np.array([0, 1, 0], np.float32)
        feeds.append({"input": phonemes, "input_lengths": np.array([length]), "scales": without_noise})
    return feeds
