"""Writes tiny seeded ResNets and images, and what PyTorch, timm and Pillow make of them."""

import json
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import ExifTags, Image, ImageOps
from safetensors.torch import save_file
from timm.data.transforms_factory import create_transform
from timm.models.resnet import BasicBlock, Bottleneck, ResNet

HERE = Path(__file__).parent
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SIDE = 24


def write_logits(name: str, model: torch.nn.Module, image: torch.Tensor) -> None:
    with torch.inference_mode():
        logits = model.eval()(image[None])[0].tolist()
    (HERE / f"{name}.json").write_text(json.dumps([round(x, 6) for x in logits]) + "\n")


def waves(height: int, width: int) -> torch.Tensor:
    """An input that the Go test can make too."""
    steps = torch.arange(3 * height * width, dtype=torch.float64)
    return (2 * torch.sin(steps * 0.37)).float().reshape(3, height, width)


def write_model(name: str, model: ResNet) -> None:
    for module in model.modules():  # the defaults would make each batch norm do nothing
        if isinstance(module, torch.nn.BatchNorm2d):
            for values in (module.weight, module.running_var):
                assert values is not None
                torch.nn.init.uniform_(values, 0.5, 1.5)
            for values in (module.bias, module.running_mean):
                assert values is not None
                torch.nn.init.normal_(values, std=0.3)
    (HERE / name).mkdir(exist_ok=True)
    save_file(model.state_dict(), HERE / name / "model.safetensors")
    image = {"input_size": [3, SIDE, SIDE], "crop_pct": 0.9, "interpolation": "bicubic"}
    config = {
        "architecture": "resnet18" if name == "basic" else "resnet50",
        "num_classes": 7,
        "pretrained_cfg": image | {"mean": MEAN, "std": STD},
    }
    (HERE / name / "config.json").write_text(json.dumps(config) + "\n")
    write_logits(name, model, waves(70, 45))


def write_images() -> None:
    y, x = np.mgrid[:45, :70]
    levels = [x * 3.6, y * 5.6, 128 + 100 * np.sin(x / 7 + y / 5), 255 - x * 2 - y * 2]
    rgba = Image.fromarray(np.stack(levels, axis=-1).astype(np.uint8))
    rgb, folder = rgba.convert("RGB"), HERE / "images"
    folder.mkdir(exist_ok=True)
    for name, image in {"rgb": rgb, "grey": rgb.convert("L"), "cmyk": rgb.convert("CMYK")}.items():
        image.save(folder / f"{name}.jpg", quality=95, subsampling=0)
    rgb.save(folder / "progressive.jpg", quality=95, progressive=True)
    for name, image in {"rgb": rgb, "alpha": rgba, "grey_alpha": rgba.convert("LA")}.items():
        image.save(folder / f"{name}.png")
    rgba.quantize(64).save(folder / "palette.png")
    Image.fromarray(np.asarray(rgb.convert("L")).astype(np.uint16) * 257).save(folder / "deep.png")
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        suffix = "png" if orientation == 8 else "jpg"
        rgb.save(folder / f"turned{orientation}.{suffix}", exif=exif, quality=95, subsampling=0)

    transform = create_transform(SIDE, interpolation="bicubic", crop_pct=0.9, mean=MEAN, std=STD)
    tensors = {}
    for path in folder.iterdir():
        # Pillow clips 16 bits to 8 instead of scaling them.
        shown = rgb.convert("L") if path.stem == "deep" else ImageOps.exif_transpose(Image.open(path))
        white = Image.new("RGBA", shown.size, "white")
        flat = Image.alpha_composite(white, shown.convert("RGBA")).convert("RGB")
        tensors[path.name] = transform(flat).half()
    save_file(tensors, HERE / "images.safetensors")


if __name__ == "__main__":
    torch.manual_seed(1)
    write_model("basic", ResNet(BasicBlock, (2, 1, 2, 1), num_classes=7, channels=(6, 8, 9, 12)))
    narrow = ResNet(Bottleneck, (1, 2, 1, 1), num_classes=7, channels=(2, 3, 4, 5))
    write_model("bottleneck", narrow)
    write_images()
    write_logits("resnet18", timm.create_model("resnet18.a1_in1k", pretrained=True), waves(224, 224))
