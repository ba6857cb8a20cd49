"""Darknet's deltas, cell by cell in plain Python: minus the gradient of one image's loss.

Boxes are (x, y, w, h) about their centre, as shares of the image. Outputs are lists [prior][column], by
level, row, column and anchor. Each function counts in `seen` the corner cases that it meets.
"""

import math


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def softmax(row):
    powers = [math.exp(x - max(row)) for x in row]
    return [power / sum(powers) for power in powers]


def iou(a, b):
    shared = 1
    for axis in (0, 1):
        low = max(a[axis] - a[axis + 2] / 2, b[axis] - b[axis + 2] / 2)
        high = min(a[axis] + a[axis + 2] / 2, b[axis] + b[axis + 2] / 2)
        shared *= max(0, high - low)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def zeros_like(rows):
    return [[0.0] * len(row) for row in rows]


def detection_layer(boxes, confidence, classes, objects, side, seen):
    each = len(boxes) // side**2
    d_boxes, d_classes = zeros_like(boxes), zeros_like(classes)
    d_confidence = [[0.5 * (0 - value)] for (value,) in confidence]
    taken = set()
    for box, label in objects:
        column, row = int(box[0] * side), int(box[1] * side)
        cell = row * side + column
        if min(box[2:]) < 0.005:
            seen["too thin"] += 1
            continue
        if cell in taken:
            seen["shared cell"] += 1
            continue
        taken.add(cell)
        d_classes[cell] = [(k == label) - value for k, value in enumerate(classes[cell])]
        guesses = [
            ((column + x) / side, (row + y) / side, w * w, h * h)
            for x, y, w, h in boxes[cell * each : (cell + 1) * each]
        ]
        overlaps = [iou(guess, box) for guess in guesses]
        if max(overlaps) > 0:
            best = overlaps.index(max(overlaps))
            seen[f"predictor {best} overlaps most"] += 1
        else:
            best = min(range(each), key=lambda n: math.dist(guesses[n], box))
            seen[f"predictor {best} is nearest"] += 1
        at = cell * each + best
        wanted = box[0] * side - column, box[1] * side - row, math.sqrt(box[2]), math.sqrt(box[3])
        d_boxes[at] = [5 * (target - value) for target, value in zip(wanted, boxes[at], strict=True)]
        d_confidence[at] = [overlaps[best] - confidence[at][0]]
    return d_boxes, d_confidence, d_classes


def slots_of(levels):
    """(side, column, row, anchor) of each prior. A level is its side and its anchors."""
    return [
        (side, column, row, anchor)
        for side, anchors in levels
        for row in range(side)
        for column in range(side)
        for anchor in anchors
    ]


def decoded(codes, slot):
    side, column, row, (width, height) = slot
    x, y = (column + sigmoid(codes[0])) / side, (row + sigmoid(codes[1])) / side
    return x, y, width * math.exp(codes[2]), height * math.exp(codes[3])


def slot_for(box, levels):
    choices = [(side, anchor) for side, anchors in levels for anchor in anchors]
    side, anchor = max(choices, key=lambda choice: iou((0, 0, *choice[1]), (0, 0, *box[2:])))
    return side, int(box[0] * side), int(box[1] * side), anchor


def box_delta(codes, box, slot, scale, through_sigmoid):
    side, column, row, (width, height) = slot
    x, y = sigmoid(codes[0]), sigmoid(codes[1])
    return [
        scale * (box[0] * side - column - x) * (x * (1 - x) if through_sigmoid else 1),
        scale * (box[1] * side - row - y) * (y * (1 - y) if through_sigmoid else 1),
        scale * (math.log(box[2] / width) - codes[2]),
        scale * (math.log(box[3] / height) - codes[3]),
    ]


def conditionals(logits, parents, node):
    """Each node on the path up from `node`, with the softmax over its siblings."""
    while node >= 0:
        group = [k for k, parent in enumerate(parents) if parent == parents[node]]
        yield node, dict(zip(group, softmax([logits[k] for k in group]), strict=True))
        node = parents[node]


def class_delta(logits, parents, label):
    delta = [0.0] * len(logits)
    for node, group in conditionals(logits, parents, label):
        for sibling, probability in group.items():
            delta[sibling] = (sibling == node) - probability
    return delta


def region_layer(boxes, objectness, logits, objects, levels, parents, early, seen):
    """`objects` is a bare label for an image that has a class but no boxes."""
    slots, d_boxes, d_logits = slots_of(levels), zeros_like(boxes), zeros_like(logits)
    scores = [sigmoid(value) for (value,) in objectness]
    d_scores = [0 - score for score in scores]
    if isinstance(objects, int):
        likelihoods = [
            score * math.prod(group[node] for node, group in conditionals(row, parents, objects))
            for score, row in zip(scores, logits, strict=True)
        ]
        at = likelihoods.index(max(likelihoods))
        seen["only a class"] += at != scores.index(max(scores))
        d_scores[at], d_logits[at] = 0, class_delta(logits[at], parents, objects)
    else:
        for at, slot in enumerate(slots):
            if any(iou(decoded(boxes[at], slot), box) > 0.6 for box, _ in objects):
                d_scores[at] = 0
                seen["ignored"] += all(slot_for(box, levels) != slot for box, _ in objects)
            if early:
                side, column, row, anchor = slot
                centred = ((column + 0.5) / side, (row + 0.5) / side, *anchor)
                d_boxes[at] = box_delta(boxes[at], centred, slot, 0.01, True)
        for box, label in objects:
            slot = slot_for(box, levels)
            at = slots.index(slot)
            seen["shared slot"] += any(d_logits[at])
            d_boxes[at] = box_delta(boxes[at], box, slot, 2 - box[2] * box[3], True)
            d_scores[at] = 5 * (iou(decoded(boxes[at], slot), box) - scores[at])
            d_logits[at] = class_delta(logits[at], parents, label)
    return d_boxes, [[d * s * (1 - s)] for d, s in zip(d_scores, scores, strict=True)], d_logits


def yolo_layers(boxes, objectness, logits, objects, levels, seen):
    slots, d_boxes, d_logits = slots_of(levels), zeros_like(boxes), zeros_like(logits)
    d_objectness = [[0 - sigmoid(value)] for (value,) in objectness]
    for at, slot in enumerate(slots):
        if any(iou(decoded(boxes[at], slot), box) > 0.7 for box, _ in objects):
            d_objectness[at] = [0]
            seen["ignored"] += all(slot_for(box, levels) != slot for box, _ in objects)
    for box, label in objects:
        slot = slot_for(box, levels)
        at = slots.index(slot)
        seen[f"side {slot[0]}"] += 1
        d_boxes[at] = box_delta(boxes[at], box, slot, 2 - box[2] * box[3], False)
        d_objectness[at] = [1 - sigmoid(objectness[at][0])]
        if any(d_logits[at]):
            seen["shared slot"] += d_logits[at][label] < 0
            d_logits[at][label] = 1 - sigmoid(logits[at][label])
        else:
            d_logits[at] = [(k == label) - sigmoid(value) for k, value in enumerate(logits[at])]
    return d_boxes, d_objectness, d_logits
