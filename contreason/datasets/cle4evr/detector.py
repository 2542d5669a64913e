"""torchvision's Faster R-CNN, for one class: an object."""

from __future__ import annotations

import contextlib
import sys

from torch import nn

WORKING_WIDTH = 160
"""Scenes are scaled to this for a detector that starts from scratch."""
_FEATURES, _WINDOW, _HIDDEN = 64, 5, 256
_CHOICES = {
    "rpn_pre_nms_top_n_train": 128,
    "rpn_post_nms_top_n_train": 32,
    "rpn_pre_nms_top_n_test": 64,
    "rpn_post_nms_top_n_test": 12,
    "box_batch_size_per_image": 24,
    "box_positive_fraction": 0.5,
    # Objects never overlap, so two boxes that do are of one object.
    "box_nms_thresh": 0.05,
}


def pretrained_detector() -> nn.Module | None:
    """The paper's MobileNet, trained on COCO; or none, if it cannot be downloaded."""
    from torchvision.models import detection

    try:
        with contextlib.redirect_stdout(sys.stderr):
            model = detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights="DEFAULT", **_CHOICES)
    except OSError:
        return None
    width = model.roi_heads.box_predictor.cls_score.in_features
    model.roi_heads.box_predictor = detection.faster_rcnn.FastRCNNPredictor(width, 2)
    detector: nn.Module = model
    return detector


def new_detector() -> nn.Module:
    """With a backbone small enough to train on a CPU."""
    from torchvision.models.detection import anchor_utils, faster_rcnn
    from torchvision.ops import MultiScaleRoIAlign

    layers: list[nn.Module] = []
    for inputs, outputs, stride in ((3, 16, 2), (16, 32, 2), (32, 64, 2), (64, _FEATURES, 1)):
        convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    backbone = nn.Sequential(*layers)
    backbone.out_channels = _FEATURES  # type: ignore[assignment]
    detector: nn.Module = faster_rcnn.FasterRCNN(
        backbone,
        min_size=WORKING_WIDTH,
        max_size=WORKING_WIDTH,
        rpn_anchor_generator=anchor_utils.AnchorGenerator(((14, 20, 28, 38),), ((0.6, 1.0),)),
        rpn_fg_iou_thresh=0.55,
        rpn_batch_size_per_image=64,
        box_roi_pool=MultiScaleRoIAlign(["0"], _WINDOW, 1),
        box_head=faster_rcnn.TwoMLPHead(_FEATURES * _WINDOW**2, _HIDDEN),
        box_predictor=faster_rcnn.FastRCNNPredictor(_HIDDEN, 2),
        **_CHOICES,
    )
    return detector
