"""The Open Inference Protocol's messages."""

from typing import Any

from pydantic import BaseModel, Field


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int] = Field(max_length=2, fail_fast=True)


class Tensor(TensorMetadata):
    data: list[Any] = Field(description="NaN, null or an empty string is a blank.")


class RequestedOutput(BaseModel):
    name: str


class InferenceRequest(BaseModel):
    id: str | None = None
    inputs: list[Tensor] = Field(min_length=1, max_length=2000)
    outputs: list[RequestedOutput] | None = Field(None, max_length=100)


class InferenceResponse(BaseModel):
    id: str | None = None
    model_name: str
    model_version: str
    outputs: list[Tensor]


class InferenceError(BaseModel):
    error: str


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
