"""The content of a SentencePiece model file, which is a protobuf message.

The library's own classes for it need a newer protobuf than Beam allows, so the fields that we read are declared here.
Protobuf keeps the others as they are.
"""

import functools
from enum import IntEnum
from typing import Any

WORD_START = "\u2581"
UNIGRAM, WHOLE_WORDS = 1, 3  # Values of `model_type`.

# The name, number, type and default of each field, as in sentencepiece_model.proto. Enums are read as numbers.
_MESSAGES: dict[str, list[tuple[str, int, str, str | None]]] = {
    "ModelProto": [
        ("pieces", 1, "SentencePiece", None),
        ("trainer_spec", 2, "TrainerSpec", None),
        ("normalizer_spec", 3, "NormalizerSpec", None),
    ],
    "SentencePiece": [("type", 3, "int32", "1")],
    "TrainerSpec": [("model_type", 3, "int32", "1"), ("treat_whitespace_as_suffix", 24, "bool", "false")],
    "NormalizerSpec": [
        ("name", 1, "bytes", None),
        ("precompiled_charsmap", 2, "bytes", None),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
}


class PieceType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    BYTE = 6


@functools.cache
def model_message() -> Any:
    """Return the message's class."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="sentencepiece_model.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind, default in fields:
            field = message.field.add(name=name, number=number, default_value=default)
            field.label = field.LABEL_REPEATED if name == "pieces" else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ModelProto"))
