"""A codec for Zarr 3: `zarr.create_array(..., serializer=Jpeg2000(), compressors=None)`."""

import asyncio
from dataclasses import asdict, dataclass
from typing import Any, Self

from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

from ._segments import NAME, decode_chunk, encode_chunk


@dataclass(frozen=True)
class Jpeg2000(ArrayBytesCodec):
    """Stores each chunk as a codestream. The fields are options of `wavelane.encode`."""

    ht: bool = False
    ratio: float | None = None
    psnr: float | None = None
    depth: int | None = None

    is_fixed_size = False

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data.get("configuration", {}))

    def to_dict(self) -> dict[str, Any]:
        return {"name": NAME, "configuration": asdict(self)}

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        data = await asyncio.to_thread(encode_chunk, chunk_data.as_numpy_array(), **asdict(self))
        return chunk_spec.prototype.buffer.from_bytes(data)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        dtype = chunk_spec.dtype.to_native_dtype()
        values = await asyncio.to_thread(decode_chunk, chunk_data.as_numpy_array(), dtype)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(values.reshape(chunk_spec.shape))

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("the size depends on the values")
