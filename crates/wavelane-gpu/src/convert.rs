//! Pixel conversion between buffers in a GPU's memory.

use wavelane_codestream::{Error, Result};
use wavelane_pixel::{Converter, Format, Plane};

use crate::{
    DeviceBuffer, Gpu, Stream,
    device::{ALIGNMENT, Binding},
    pixels::{Channel, Input, Place, Programs, Recipe},
    trace::Call,
};

/// A buffer's bytes from an offset on.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct DeviceBytes<'a> {
    pub buffer: &'a DeviceBuffer,
    pub offset: u64,
}

impl<'a> DeviceBytes<'a> {
    /// The planes of a picture that follow one another from here without padding.
    pub fn planes(mut self, format: Format, width: u32, height: u32) -> Vec<Plane<Self>> {
        let planes = format.shapes().into_iter().map(|shape| {
            let (bytes, stride, (width, height)) =
                (self, shape.row_bytes(width), shape.size(width, height));
            self.offset = self
                .offset
                .saturating_add(stride.saturating_mul(height.into()));
            Plane {
                bytes,
                width,
                height,
                stride: stride as usize,
            }
        });
        planes.collect()
    }
}

impl<'a> From<&'a DeviceBuffer> for DeviceBytes<'a> {
    fn from(buffer: &'a DeviceBuffer) -> Self {
        Self { buffer, offset: 0 }
    }
}

/// Runs a [`Converter`] on a GPU, to the same bytes as on the CPU.
///
/// Its kernels are compiled when they are first needed, so make one and use it for many pictures.
pub struct DeviceConverter {
    gpu: Gpu,
    converter: Converter,
    tables: DeviceBuffer,
    programs: Programs,
}

impl DeviceConverter {
    /// Any converter will do, such as one that combines or extracts channels.
    pub fn new(gpu: &Gpu, converter: Converter) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            tables: gpu.upload(bytemuck::cast_slice(
                &recipe(&converter, Vec::new(), (0, 0)).tables(),
            ))?,
            converter,
            programs: Programs::new(gpu.cuda_index().is_some(), false),
        })
    }

    /// Converts a picture and waits for it, or with a `stream` only queues the work there.
    ///
    /// Every plane is checked first. None may span 4 GiB, and those of `to` must overlap no other.
    pub fn run(
        &self,
        from: &[Plane<DeviceBytes>],
        to: &[Plane<DeviceBytes>],
        stream: Option<Stream>,
    ) -> Result<()> {
        let [from_lengths, to_lengths] = [from, to].map(|planes| {
            Vec::from_iter(planes.iter().map(|plane| Plane {
                bytes: plane.bytes.buffer.len().saturating_sub(plane.bytes.offset) as usize,
                width: plane.width,
                height: plane.height,
                stride: plane.stride,
            }))
        });
        let size = self.converter.check(&from_lengths, &to_lengths);
        let size @ (width, height) = size.map_err(|error| Error::Request(error.to_string()))?;
        if width == 0 || height == 0 {
            return Ok(());
        }
        let (mut bindings, mut places) = (vec![Binding::whole(&self.tables)], Vec::new());
        for (plane, shape) in from
            .iter()
            .chain(to)
            .zip(self.converter.shapes().into_iter().flatten())
        {
            let DeviceBytes { buffer, offset } = plane.bytes;
            let length = plane.stride as u64 * u64::from(plane.height - 1) + shape.row_bytes(width);
            if length + ALIGNMENT > u32::MAX.into() {
                return Err(Error::Request(format!(
                    "a plane spans {length} bytes, and must span less than 4 GiB"
                )));
            }
            let (binding, origin) = Binding::new(buffer, offset, length);
            places.push(Place {
                buffer: bindings.len(),
                origin,
                stride: plane.stride as u32,
                ..Place::default()
            });
            bindings.push(binding);
        }
        let tasks = recipe(&self.converter, places, size).tasks(&self.programs, 0);
        let bases = vec![0; bindings.len()];
        let calls = tasks
            .iter()
            .map(|task| Call::new(&task.code, &task.fields(&bases), task.groups));
        self.gpu.0.run(&Vec::from_iter(calls), &bindings, stream)
    }
}

pub(crate) fn recipe(
    converter: &Converter,
    places: Vec<Place>,
    mut size: (u32, u32),
) -> Recipe<'_> {
    let [from, to] = converter.shapes();
    let mut inputs = Channel::of_shapes(from, 0);
    inputs.sort_by_key(|(channel, _)| *channel);
    // A plain copy of packed 4:2:2 keeps the luma that fills up an odd row.
    if from == to && from[0].luma_first.is_some() && converter.plan().steps.is_empty() {
        size.0 = size.0.next_multiple_of(2);
    }
    Recipe {
        first: None,
        converter: Some(converter),
        inputs: inputs.into_iter().map(|it| Input::Samples(it.1)).collect(),
        outputs: Channel::of_shapes(to, from.len())
            .into_iter()
            .map(|it| it.1)
            .collect(),
        places,
        size,
    }
}
