"""Writes small datasets in each format, sharing no code with the readers."""

import json
import random

from PIL import Image

CLASSES = ["cat", "dog", "no"]


def scenes(count=6, seed=0):
    """Stem -> width, height and rows of (class name, x1, y1, x2, y2). The first has no objects."""
    rng = random.Random(seed)
    made = {}
    for index in range(count):
        width, height = rng.randint(40, 80), rng.randint(40, 80)
        rows = []
        for row in range(3 if index else 0):
            x, y = rng.randint(0, width - 20), rng.randint(0, height - 20)
            rows.append((CLASSES[row], x, y, x + rng.randint(2, 20), y + rng.randint(2, 20)))
        made[f"s{seed}_{index}"] = (width, height, rows)
    return made


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_image(path, width=64, height=48, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.frombytes("RGB", (width, height), random.Random(0).randbytes(width * height * 3)).save(
        path, **options
    )
    return path


def write_images(folder, made):
    for stem, (width, height, _) in made.items():
        write_image(folder / f"{stem}.jpg", width, height)


def coco_document(made, ids=(1, 2, 3)):
    id_of = dict(zip(CLASSES, ids, strict=True))
    return {
        "images": [
            {"id": index, "file_name": f"{stem}.jpg", "width": width, "height": height}
            for index, (stem, (width, height, _)) in enumerate(made.items())
        ],
        "annotations": [
            {"id": 0, "image_id": index, "category_id": id_of[name], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for index, (_, _, rows) in enumerate(made.values())
            for name, x1, y1, x2, y2 in rows
        ],
        "categories": [{"id": id_of[name], "name": name} for name in CLASSES],
    }


def write_coco(file, image_folder, made, ids=(1, 2, 3)):
    write_images(image_folder, made)
    return write(file, json.dumps(coco_document(made, ids)))


def voc_object(name, x1, y1, x2, y2, extra=""):
    corners = f"<xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
    return f"<object>{extra}<name>{name}</name><bndbox>{corners}</bndbox></object>"


def voc_text(objects, width=64, height=48):
    """The first object is on line 3."""
    head = f"<filename>wrong.jpg</filename><size><width>{width}</width><height>{height}</height></size>"
    return "\n".join(["<annotation>", head, *objects, "</annotation>"])


def write_voc(xml_folder, image_folder, made):
    write_images(image_folder, made)
    for stem, (width, height, rows) in made.items():
        objects = [voc_object(name, x1 + 1, y1 + 1, x2, y2) for name, x1, y1, x2, y2 in rows]
        write(xml_folder / f"{stem}.xml", voc_text(objects, width, height))


def write_yolo(label_folder, image_folder, made):
    write_images(image_folder, made)
    for stem, (w, h, rows) in made.items():
        lines = [
            f"{CLASSES.index(name)} {(x1 + x2) / 2 / w} {(y1 + y2) / 2 / h} {(x2 - x1) / w} {(y2 - y1) / h}"
            for name, x1, y1, x2, y2 in rows
        ]
        write(label_folder / f"{stem}.txt", "\n".join(lines))


def read_back(dataset, name):
    """A split in the form that `scenes` gives."""
    split = dataset.splits[name]
    made = {}
    for index, (height, width) in enumerate(split.sizes.tolist()):
        stem = split.pictures.name(index).replace("\\", "/").rpartition("/")[2].rpartition(".")[0]
        pairs = zip(split.labels[split.rows(index)], split.boxes[split.rows(index)].round(6), strict=True)
        made[stem] = (width, height, [(dataset.classes[label], *box.tolist()) for label, box in pairs])
    return made
