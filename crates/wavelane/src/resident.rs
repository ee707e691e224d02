//! Results that stay in a GPU's memory.

use rayon::prelude::*;
use wavelane_gpu::Engine;

use crate::{
    DecodeOptions, DeviceBuffer, Gpu, GpuOptions, Image, Layout, Report, Result, Stream,
    decoder::{order, report},
    devices::for_gpu,
    plan::Plan,
};

/// Decodes into a GPU's memory. The host's share of the work is done in the current rayon pool.
pub struct GpuDecoder {
    gpu: Gpu,
    engine: Engine,
}

/// Decoded pixels in a [`DeviceBuffer`].
#[derive(Clone, Debug)]
pub struct DevicePicture {
    /// Their shape and meaning.
    pub layout: Layout,
    /// Where each plane starts in the buffer: at the next multiple of its sample's size, so that
    /// like pictures make one dense array. Its rows have no padding.
    pub planes: Vec<u64>,
    /// What was wrong with the file.
    pub report: Report,
}

impl GpuDecoder {
    /// A decoder with queues and working memory of its own.
    pub fn new(gpu: &Gpu, options: GpuOptions) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            engine: Engine::new(gpu, options)?,
        })
    }

    /// Decodes the images into `buffer`, one after another, and waits until they are there.
    ///
    /// A buffer that is absent or too small is replaced. The results are in the images' order, and
    /// only the lack of a buffer makes them fail together.
    pub fn decode_batch(
        &mut self,
        images: &[(&Image, &DecodeOptions)],
        buffer: &mut Option<DeviceBuffer>,
    ) -> Result<Vec<Result<DevicePicture>>> {
        self.run(images, None, |gpu, bytes| {
            let kept = buffer.take().filter(|buffer| buffer.len() >= bytes);
            Ok(buffer.insert(kept.map_or_else(|| gpu.allocate(bytes), Ok)?))
        })
    }

    /// The same into a buffer that must be large enough, such as one from [`Gpu::borrow_cuda`].
    ///
    /// Nothing is written before the work that `stream` has now is done. An image whose options
    /// are refused takes no room.
    pub fn decode_batch_into(
        &mut self,
        images: &[(&Image, &DecodeOptions)],
        buffer: &mut DeviceBuffer,
        stream: Option<Stream>,
    ) -> Result<Vec<Result<DevicePicture>>> {
        self.run(images, stream, |_, _| Ok(buffer))
    }

    fn run<'b>(
        &mut self,
        images: &[(&Image, &DecodeOptions)],
        stream: Option<Stream>,
        buffer_for: impl FnOnce(&Gpu, u64) -> Result<&'b mut DeviceBuffer>,
    ) -> Result<Vec<Result<DevicePicture>>> {
        let plans: Vec<_> = images
            .par_iter()
            .with_min_len(16)
            .map(|(image, options)| Plan::new(image, options))
            .collect();
        let orders = images
            .iter()
            .zip(&plans)
            .filter_map(|((image, options), plan)| {
                let plan = plan.as_ref().ok()?;
                Some(for_gpu(order(image, options, plan), plan.stage.as_ref()))
            });
        let orders: Vec<_> = orders.collect();
        let buffer = buffer_for(&self.gpu, Engine::bytes_for(&orders))?;
        let mut outcomes = self
            .engine
            .run_on_device(orders, buffer, stream)?
            .into_iter();
        let pictures = plans.into_iter().map(|plan| {
            let Plan {
                layout, warnings, ..
            } = plan?;
            let placed = outcomes.next().expect("each plan was an order")?;
            Ok(DevicePicture {
                layout,
                planes: placed.planes,
                report: report(warnings, placed.report),
            })
        });
        Ok(pictures.collect())
    }
}
