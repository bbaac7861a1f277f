"""Interactions through the protobuf library: the binary format, and the whole of the text format."""

import functools
import re
from itertools import chain
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError

from pretrain_ops.recipes.tapas.interaction import Interaction, Malformed

_PACKAGE = "language.tapas"
# Each message's fields, numbered from 1. A star marks a repeated one, and one without a type is a string.
_MESSAGES = {
    "Interaction": "id table:Table questions*:Question",
    "Table": "columns*:Cell rows*:Cells table_id document_title caption document_url alternative_document_urls* "
    "alternative_table_ids* context_heading",
    "Cells": "cells*:Cell",
    "Cell": "text numeric_value:NumericValue",
    "Question": "id text original_text annotations:NumericValueSpans answer:Answer alternative_answers*:Answer",
    "NumericValue": "float_value:float date:Date",
    "Date": "year:int32 month:int32 day:int32",
    "NumericValueSpans": "spans*:NumericValueSpan",
    "NumericValueSpan": "begin_index:int32 end_index:int32 values*:NumericValue",
    "Answer": "answer_coordinates*:AnswerCoordinate aggregation_function:AggregationFunction answer_texts* "
    "float_value:float is_valid:bool class_index:int32",
    "AnswerCoordinate": "row_index:int32 column_index:int32",
}
_EXTENDABLE = ("Interaction", "Question", "Answer", "Table", "Cell")
_AGGREGATIONS = ("NONE", "SUM", "AVERAGE", "COUNT")
_LONGEST_REASON = 200


@functools.cache
def interaction_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="interaction.proto", package=_PACKAGE)
    aggregations = file.enum_type.add(name="AggregationFunction")
    for number, name in enumerate(_AGGREGATIONS):
        aggregations.value.add(name=name, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in enumerate(fields.split(), 1):
            _declare(message.field.add(number=number), declaration)
        if name in _EXTENDABLE:
            message.extension_range.add(start=10_000, end=1 << 29)
        if name == "NumericValue":
            message.oneof_decl.add(name="value")
            for field in message.field:
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.Interaction"))


def _declare(field: Any, declaration: str) -> None:
    name, _, kind = declaration.partition(":")
    field.name, field.label = name.rstrip("*"), field.LABEL_REPEATED if "*" in name else field.LABEL_OPTIONAL
    if kind[:1].isupper():
        field.type, field.type_name = (
            field.TYPE_MESSAGE if kind in _MESSAGES else field.TYPE_ENUM,
            f".{_PACKAGE}.{kind}",
        )
    else:
        field.type = getattr(field, f"TYPE_{kind.upper() or 'STRING'}")


def parse_text(line: str) -> Interaction | None:
    """Return None for a line that is only a comment."""
    if line.lstrip().startswith("#"):
        return None
    try:
        return _plain(text_format.Parse(line, interaction_class()(), allow_unknown_extension=True))
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise Malformed(
            f"it is not an Interaction in protobuf's text format ({_reason(error, line)}). "
            "Write each whole Interaction on one line"
        ) from error


def _reason(error: Exception, line: str) -> str:
    """The library counts lines from this one, and quotes the whole of it."""
    reason = re.sub(r"^1:(\d+) : ", r"column \1: ", str(error).replace(f"'{line}': ", ""))
    return reason.rstrip(".") if len(reason) <= _LONGEST_REASON else f"{reason[:_LONGEST_REASON]}..."


def parse_binary(record: bytes) -> Interaction:
    try:
        interaction = _plain(interaction_class().FromString(record))
        # In proto2 a string is not checked, and the library gives bytes for one that it cannot decode.
        "".join(chain(interaction[:2], interaction.header, *interaction.rows, interaction.texts))
    except (DecodeError, UnicodeDecodeError, TypeError) as error:
        raise Malformed("it is not an Interaction whose strings are UTF-8. List only files of interactions") from error
    return interaction


def _plain(message: Any) -> Interaction:
    table = message.table
    rows = [[cell.text for cell in row.cells] for row in table.rows]
    texts = [question.original_text for question in message.questions]
    return Interaction(message.id, table.table_id, [cell.text for cell in table.columns], rows, texts)
