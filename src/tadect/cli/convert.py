"""Turn a release into parquet tables."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "dataset",
        metavar="DATASET",
        help="chexpert, mimic, mscxr, vindr, ctrate, iu, nih or manifest",
    )
    parser.add_argument("root", metavar="ROOT", type=Path, help="the download; only read")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True)
    parser.add_argument("--reports", type=Path, help="mimic, chexpert: the reports, if elsewhere")
    parser.add_argument("--test-set", type=Path, help="chexpert: the test set, if elsewhere")
    parser.add_argument(
        "--keep-sign-off", action="store_true", help="chexpert: keep the reports' closing lines"
    )
    parser.add_argument("--encoding", help="manifest: such as cp1252, if it is not UTF-8")
    parser.add_argument("--split-file", type=Path, help="iu: R2Gen's annotation.json")
    parser.add_argument(
        "--unboxed-images",
        metavar="N",
        type=int,
        help="nih: keep every boxed test image, and at most N other test images",
    )


def run(options: Namespace) -> None:
    from tadect.config.workflow import DatasetSettings
    from tadect.datasets.release import convert
    from tadect.schema.errors import InputError

    if options.unboxed_images is not None:
        if options.dataset != "nih":
            raise InputError("--unboxed-images is only for nih. Leave it out.")
        if options.unboxed_images < 1:
            raise InputError("--unboxed-images must be at least 1. Leave it out to keep all.")
    if options.keep_sign_off and options.dataset != "chexpert":
        raise InputError("--keep-sign-off is only for chexpert. Leave it out.")
    source = DatasetSettings(
        reports=options.reports,
        split_file=options.split_file,
        test_set=options.test_set,
        keep_sign_off=options.keep_sign_off,
        encoding=options.encoding,
        unboxed_images=options.unboxed_images,
    )
    convert(options.dataset, options.root, source, options.out)
